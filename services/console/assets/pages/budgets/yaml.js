/**
 * Writes a policy as people do: a line for each setting, and a line for each rule.
 * @param {Record<string, unknown>} document
 */
export function toYaml(document) {
  const lines = entries(document).flatMap(([key, value]) =>
    Array.isArray(value) && value.some((item) => typeof item === "object")
      ? [`${scalar(key)}:`, ...value.map((item) => `  - ${inline(item)}`)]
      : [`${scalar(key)}: ${inline(value)}`],
  );
  return `${lines.join("\n") || "caps: []"}\n`;
}

/**
 * @param {unknown} value
 * @returns {string}
 */
function inline(value) {
  if (Array.isArray(value)) return `[${value.map(inline).join(", ")}]`;
  if (typeof value !== "object" || value === null) return scalar(value);
  return `{ ${entries(value)
    .map(([key, each]) => `${scalar(key)}: ${inline(each)}`)
    .join(", ")} }`;
}

/** @param {object} object */
function entries(object) {
  return Object.entries(object).filter(([, value]) => value !== undefined && value !== null);
}

/**
 * Text is quoted unless YAML can only read it as that text.
 * @param {unknown} value
 */
function scalar(value) {
  if (typeof value !== "string") return JSON.stringify(value);
  const words =
    /^[A-Za-z][\w.@/-]*( [\w.@/-]+)*$/.test(value) &&
    !/^(true|false|null|yes|no|on|off|y|n|nan|inf|infinity)$/i.test(value);
  const measure = /^\d+(\.\d+)?( [A-Za-z]\w*|[%smhd])$/.test(value);
  return words || measure ? value : JSON.stringify(value);
}
