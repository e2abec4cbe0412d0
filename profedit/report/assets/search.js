/**
 * A test for text that holds `query`, in any case; null if `query` is a faulty re:PATTERN.
 * @param {string} query
 * @returns {((text: string) => boolean) | null}
 */
export function matcher(query) {
  if (!query.startsWith("re:")) {
    const lower = query.trim().toLowerCase();
    return (text) => text.toLowerCase().includes(lower);
  }
  try {
    const pattern = new RegExp(query.slice(3));
    return (text) => pattern.test(text);
  } catch {
    return null;
  }
}

/**
 * What a search looks in: each part of a function, and its row as a table shows it.
 * @param {string} name
 * @param {string} library
 * @param {string} [place]
 */
export function searchTexts(name, library, place = "") {
  const row = [name, place.split(/[\\/]/).at(-1), library].filter(Boolean).join(" ");
  return [name, library, place, row, place && `${name} ${place}`].filter(Boolean);
}
