// Who the user is in this world. A rank and a nick end with their connection, so the passwords and
// the nick are given again on the next. They are kept in memory alone.

import { Outbox } from "./outbox.js";
import { Rank } from "./protocol.js";
import { Quota } from "./quota.js";

export const RANK_NAMES = ["onlooker", "user", "moderator", "admin"];
/** The highest first. */
const PASSWORD_TYPES = ["adminlogin", "modlogin", "worldpass"];
/** A rank comes a little after the word that its password is right. */
const RANK_MS = 500;

export class Player {
  /**
   * While in the world.
   * @type {number | undefined}
   */
  id;
  rank = Rank.NONE;
  /** @type {string | undefined} */
  nick;
  quota = new Quota();
  /** What the server last said of why this world is locked. */
  #lock = "";
  /**
   * The lines that were right, by the type of their password.
   * @type {Map<string, string>}
   */
  #logins = new Map();
  #isLoggingIn = false;
  /** The rank that a lost connection had, until the next has tried for it. */
  #lostRank = Rank.NONE;
  #visits = 0;

  /**
   * @param {import("./connection.js").Connection} connection
   * @param {(text: string) => void} report
   */
  constructor(connection, report) {
    this.outbox = new Outbox(connection, this);
    this.report = report;
  }

  get needsPassword() {
    return this.rank === Rank.NONE && this.#lock.includes("/pass") && !this.#isLoggingIn;
  }

  /** Why it cannot draw anywhere, if it cannot. */
  get obstacle() {
    if (this.id === undefined) return "You cannot draw until the connection is back.";
    if (this.needsPassword) return "You need this world's password to draw.";
    if (this.rank === Rank.NONE) return this.#lock || "You may only look, until a moderator lets you draw.";
    return this.quota.perSecond === 0 ? "This world's quota allows no pixels." : undefined;
  }

  /**
   * Sends a line, and keeps it if it is a password that is right.
   * @param {string} line
   */
  say = async (line) => {
    const outcome = await this.outbox.send(line);
    const { action, passwordType = "" } = outcome.answer ?? {};
    if (action === "savePassword") this.#logins.set(passwordType, line);
    if (action === "invalidatePassword" && this.#logins.get(passwordType) === line) this.#logins.delete(passwordType);
    return outcome;
  };

  /** @param {import("./text.js").Text} text */
  hear({ kind, text, action, nick }) {
    if (action === "updateNick") this.nick = nick;
    const isLock = kind === "info" && /^This world (is locked|is restricted|has a (new )?password)/.test(text);
    if (isLock && this.rank === Rank.NONE) this.#lock = text;
  }

  /** @param {number} rank */
  setRank = (rank) => {
    if (rank < this.rank) this.report(`Your rank is now ${RANK_NAMES[rank]}.`);
    if (rank > Rank.NONE) this.#lock = "";
    this.rank = rank;
  };

  /** @param {number} id */
  async enter(id) {
    const [visit, nick] = [this.#visits, this.nick];
    this.id = id;
    this.quota.empty();
    this.#isLoggingIn = this.#logins.size > 0;
    for (const line of PASSWORD_TYPES.map((type) => this.#logins.get(type))) {
      if (line && (await this.say(line)).answer?.action === "savePassword") break;
    }
    await new Promise((resume) => setTimeout(resume, RANK_MS));
    if (visit !== this.#visits) return;
    const [was, is] = [this.#lostRank, this.rank].map((rank) => RANK_NAMES[rank]);
    if (this.rank < this.#lostRank) this.report(`Your rank of ${was} ended with the last connection. It is now ${is}.`);
    this.#isLoggingIn = false;
    this.#lostRank = Rank.NONE;
    if (!nick || nick !== this.nick) return;
    // A lower rank may not have so long a nick.
    if ((await this.say(`/nick ${nick}`)).answer?.kind === "error") this.nick = undefined;
  }

  leave() {
    this.#visits++;
    this.#lostRank = Math.max(this.#lostRank, this.rank);
    this.id = undefined;
    this.rank = Rank.NONE;
    this.#lock = "";
    this.quota.setRate(0, 1);
    this.outbox.abandon();
  }
}
