"use strict";

/** A test for text that holds `query`, in any case; null if `query` is a faulty re:PATTERN. */
function matcher(query) {
  if (!query.startsWith("re:")) {
    const lower = query.toLowerCase();
    return (text) => text.toLowerCase().includes(lower);
  }
  try {
    const pattern = new RegExp(query.slice(3));
    return (text) => pattern.test(text);
  } catch {
    return null;
  }
}
