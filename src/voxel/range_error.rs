/// A coordinate, value or setting is out of range. Nothing was changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field} is {value}, but must be {min} to {max}")]
pub struct RangeError {
    field: &'static str,
    value: i64,
    min: i32,
    max: i32,
}

impl RangeError {
    #[inline]
    pub(super) fn check(
        field: &'static str,
        value: impl TryInto<i64>,
        min: i32,
        max: i32,
    ) -> Result<(), Self> {
        let value = value.try_into().unwrap_or(i64::MAX);
        if (min.into()..=max.into()).contains(&value) {
            Ok(())
        } else {
            Err(Self { field, value, min, max })
        }
    }

    /// The name of what is out of range. It is meant for people, and its wording may change.
    pub fn field(&self) -> &'static str {
        self.field
    }
}
