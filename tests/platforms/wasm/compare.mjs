// `node compare.mjs MODULE FOLDER` checks that WebAssembly loads each file of `write-cases` as this
// machine has. A trap, which is what a panic becomes, fails at once.

import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";

const [modulePath, folder] = process.argv.slice(2);
const rust = new WebAssembly.Instance(new WebAssembly.Module(readFileSync(modulePath))).exports;

function view(len) {
  const address = rust.buffer(len) >>> 0;
  return new Uint8Array(rust.memory.buffer, address, len);
}

function describe(name) {
  const file = readFileSync(`${folder}/${name}.h5`);
  view(file.length).set(file);
  try {
    return new TextDecoder().decode(view(rust.describe_buffer())).split("\n");
  } catch (cause) {
    throw new Error(`${name} has trapped`, { cause });
  }
}

const MODEL_LINE = 2;
const isError = (line) => line.startsWith("error");
const names = readdirSync(folder).filter((name) => name.endsWith(".h5")).map((name) => name.slice(0, -3));
let sameValues = 0;
let tooLarge = 0;
for (const name of names) {
  const here = describe(name);
  const native = readFileSync(`${folder}/${name}.txt`, "utf8").split("\n");
  if (name.startsWith("model")) {
    assert(!here.some(isError), `${name}: ${here}`);
  }
  if (name === "beyond-32-bits") {
    assert.equal(here[0], native[0]);
    assert(isError(here[MODEL_LINE]) && !isError(native[MODEL_LINE]));
    continue;
  }
  for (const [way, line] of here.entries()) {
    if (line === native[way]) {
      sameValues += line.startsWith("value");
    } else if (name.startsWith("damaged") && isError(line) && !isError(native[way])) {
      // Damage can make a size or an index that only 64 bits hold.
      tooLarge += 1;
    } else {
      // Two errors may differ in kind. A filter that needs C, for one, is refused before its data is seen.
      assert(isError(line) && isError(native[way]), `${name}: ${line}, and not ${native[way]}`);
    }
  }
}
console.log(`${names.length} files: ${sameValues} equal values, and ${tooLarge} sizes beyond 32 bits refused`);
