import { type DescField, type DescMessage, ScalarType } from "@bufbuild/protobuf";

/**
 * Refuses what protobuf would change in silence: it writes 0.1 + 0.2 into a string field as
 * "0.30000000000000004", and drops a misspelt `amount`, which then means "all of it".
 */
export function checkInput(schema: DescMessage, input: unknown): void {
  if (typeof input !== "object" || input === null) {
    throw new TypeError(`A ${schema.name} must be an object, not ${typeof input}.`);
  }
  for (const [name, value] of Object.entries(input)) {
    if (value === undefined || name.startsWith("$")) continue;
    const field = schema.field[name];
    if (field && !field.oneof) {
      checkField(field, value);
    } else if (!schema.oneofs.some((oneof) => oneof.localName === name)) {
      throw new TypeError(`A ${schema.name} has no field \`${name}\`.`);
    }
  }
}

function checkField(field: DescField, value: unknown): void {
  if (field.fieldKind === "map") return;
  const name = () => `${field.parent.name}.${field.localName}`;
  const items = field.fieldKind === "list" ? value : [value];
  if (!Array.isArray(items)) throw new TypeError(`${name()} must be an array.`);
  for (const item of items) {
    if (field.message) {
      checkInput(field.message, item);
    } else if (field.scalar === ScalarType.STRING && typeof item !== "string") {
      throw new TypeError(`${name()} must be a string, not ${typeof item}.`);
    }
  }
}

/** Arguments or a preview as JSON text. JSON.stringify alone would send NaN as null. */
export function jsonText(value: unknown): string | undefined {
  return JSON.stringify(value, (key, item) => {
    if (typeof item === "number" && !Number.isFinite(item)) {
      throw new TypeError(`JSON cannot hold ${item}, at "${key}".`);
    }
    return item;
  });
}
