// Usage: extract-samples.js FOLDER PAGE... Writes each `ts` block of the pages to its own file.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";

const [folder, ...pages] = process.argv.slice(2);
mkdirSync(folder);
for (const page of pages) {
  const blocks = [...readFileSync(page, "utf8").matchAll(/^```ts\n(.*?)^```$/gms)];
  if (blocks.length === 0) throw new Error(`${page} has no samples.`);
  for (const [index, [, code]] of blocks.entries()) {
    writeFileSync(join(folder, `${basename(page, ".md")}-${index + 1}.ts`), code);
  }
}
