/** What the page shows, kept in the address so that Back, reload and a link all lead to it. */
export class Place {
  #values = new URLSearchParams(location.hash.slice(1));
  #typedIn = "";
  onChange = () => {};

  constructor() {
    addEventListener("popstate", () => {
      this.#values = new URLSearchParams(location.hash.slice(1));
      this.#typedIn = "";
      this.onChange();
    });
  }

  /** @param {string} key */
  get(key) {
    return this.#values.get(key) ?? "";
  }

  /**
   * A row of a list. An address may be mistyped, or that of an older report.
   * @param {string} key
   * @param {number} length
   */
  index(key, length, otherwise = 0) {
    const text = this.get(key);
    return /^\d+$/.test(text) && Number(text) < length ? Number(text) : otherwise;
  }

  /**
   * An empty text removes its key. All that is typed into one field is one step of the history.
   * @param {Record<string, string | number>} changes
   */
  set(changes, typedIn = "") {
    const before = String(this.#values);
    for (const [key, value] of Object.entries(changes)) {
      if (value === "") this.#values.delete(key);
      else this.#values.set(key, String(value));
    }
    if (String(this.#values) === before) return;
    const address = `#${String(this.#values).replaceAll("%2C", ",")}`;
    if (typedIn && typedIn === this.#typedIn) history.replaceState(null, "", address);
    else history.pushState(null, "", address);
    this.#typedIn = typedIn;
    this.onChange();
  }
}
