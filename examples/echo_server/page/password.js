// Asks for a locked world's password. The world can be looked at meanwhile.

import { element, focusWorld, onClick, onSubmit, setText, show } from "./dom.js";

export class PasswordPrompt {
  /** Whether the user has chosen only to look. */
  isDeclined = false;
  #isShown = false;
  #input = element("password", HTMLInputElement);

  /** @param {import("./player.js").Player} player */
  constructor(player) {
    this.player = player;
    onClick("look", () => (this.isDeclined = true));
    onSubmit("lock", async () => {
      setText("verdict", "Checking…");
      const { answer, failure } = await player.say(`/pass ${this.#input.value.trim()}`);
      setText("verdict", failure ?? answer?.text ?? "");
      if (answer?.action === "savePassword") this.#input.value = "";
      else this.#input.select();
    });
  }

  update() {
    this.isDeclined &&= this.player.id === undefined || this.player.needsPassword;
    const isWanted = this.player.needsPassword && !this.isDeclined;
    if (isWanted === this.#isShown) return;
    this.#isShown = isWanted;
    if (element("lock", HTMLElement).contains(document.activeElement)) focusWorld();
    setText("verdict", "");
    show("lock", isWanted);
    if (isWanted && !(document.activeElement instanceof HTMLInputElement)) this.#input.focus();
  }
}
