//! The name of a picture to write.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

/// Extensions that promise a format other than PNG. Any other, as in `map.tmp`, promises nothing.
const OTHER_FORMATS: &str = "\
    ai ase aseprite avif bmp cur dds dib dng emf eps exr ff gif hdr heic heif icns ico j2k jfif jp2 \
    jpe jpeg jpg jxl jxr kra ora pam pbm pcx pgm pjpeg pnm ppm ps psd qoi raw rgb rgba svg svgz tga \
    tif tiff wbmp webp wmf xbm xcf xpm \
    avi mkv mov mp4 mpeg mpg webm \
    csv doc docx htm html json md npy odt pdf ppt pptx rtf txt xls xlsx xml \
    7z bz2 gz rar tar tgz xz zip zst";

/// Refuses a name under which a PNG would pass for something else.
pub fn check(path: PathBuf) -> Result<PathBuf> {
    let extension = path.extension().unwrap_or_default().to_string_lossy();
    if OTHER_FORMATS.split(' ').any(|other| extension.trim().eq_ignore_ascii_case(other)) {
        let png = path.with_extension("png");
        bail!("only PNG can be written, not .{extension}: name it {}", png.display());
    }
    Ok(path)
}

/// Whether what is printed would land in the same file.
pub fn is_standard_output(path: &Path) -> bool {
    #[cfg(unix)]
    if let (Ok(file), Ok(output)) = (rustix::fs::stat(path), rustix::fs::fstat(std::io::stdout())) {
        return (file.st_dev, file.st_ino) == (output.st_dev, output.st_ino);
    }
    path == "/dev/stdout"
}
