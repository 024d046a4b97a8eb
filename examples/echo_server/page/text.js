// The server's text messages.

import { Rank } from "./protocol.js";

/**
 * @typedef {object} Text
 * @property {"chat" | "whisper" | "info" | "error"} kind
 * @property {string} text
 * @property {string} [speaker] what stands before a line of chat or a whisper
 * @property {number} [from] the id of the player who said it
 * @property {string} [action] `savePassword`, `invalidatePassword` or `updateNick`
 * @property {string} [passwordType]
 * @property {string} [nick] the player's own, with `updateNick`
 * @property {string} [refusedEdit] the reason, if it tells of an edit that was dropped
 */

/** @type {(html: string) => string} */
const unescapeHtml = (html) =>
  html.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&quot;", '"').replaceAll("&amp;", "&");

/**
 * @param {string} message
 * @returns {Text}
 */
export function decodeText(message) {
  const { sender, type, data } = JSON.parse(message);
  const text = String(data?.message ?? "");
  if (type === "whisperSent") return { kind: "whisper", text, speaker: `You whisper to ${data.targetID}` };
  if (type === "whisperReceived") return { kind: "whisper", text, speaker: `${data.nick} whispers` };
  if (sender === "player") {
    // An admin's chat counts as HTML, so the server escapes it.
    const plain = data.rank === Rank.ADMIN ? unescapeHtml : String;
    return { kind: "chat", text: plain(text), speaker: plain(String(data.nick)), from: data.senderID };
  }
  if (type === "error") {
    return { kind: "error", text, refusedEdit: text.match(/^Your edit was refused: (.*)\.$/)?.[1] };
  }
  return { kind: "info", text, action: data?.action, passwordType: data?.passwordType, nick: data?.nick ?? undefined };
}
