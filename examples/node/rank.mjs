// Runs a habitcast model folder with no Python.
//
//   node rank.mjs MODEL_DIR             ranks the apps after the events below
//   node rank.mjs MODEL_DIR VECTORS     checks the graph against test vectors, such as MODEL_DIR/vectors.json

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import * as ort from "onnxruntime-web";

const [folder, vectorsFile] = process.argv.slice(2);
const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));
const { graph } = readJson(join(folder, "manifest.json"));
ort.env.wasm.numThreads = 1;
const session = await ort.InferenceSession.create(readFileSync(join(folder, "model.onnx")));

/** Probabilities for inputs given as {shape, data}. */
async function run(inputs) {
  const feeds = Object.fromEntries(
    session.inputNames.map((name) => {
      const { shape, data } = inputs[name];
      return [name, new ort.Tensor("int64", BigInt64Array.from(data, BigInt), shape)];
    }),
  );
  return (await session.run(feeds)).probabilities.data;
}

/** One input from rows of named fields. A field that a row lacks is -1: unknown. */
function table(name, rows, leading) {
  const fields = Object.keys(graph.inputs[name].fields);
  return { shape: [...leading, fields.length], data: rows.flatMap((row) => fields.map((field) => row[field] ?? -1)) };
}

/** The id of each app. Only a model that embeds apps has a vocabulary. */
function appIds(apps) {
  const path = join(folder, "vocabulary.json");
  if (!existsSync(path)) return apps.map(() => 0);
  const { names, spares } = readJson(path);
  let unseen = 0;
  return apps.map((app) => (names.includes(app) ? names.indexOf(app) : names.length + (unseen++ % spares)));
}

async function rank() {
  const apps = ["mail", "maps", "chat"];
  const moment = (minute) => ({ time: Date.UTC(2026, 2, 2, 9, minute), utc_offset: 0 });
  const launches = Array.from({ length: 30 }, (_, minute) => ({ ...moment(minute), app: minute % apps.length }));
  const probabilities = await run({
    launches: table("launches", launches, [1, launches.length]),
    queries: table("queries", [{ ...moment(30), time_known: 1 }], [1, 1]),
    apps: table("apps", appIds(apps).map((id) => ({ candidate: 1, app_id: id })), [1, 1, apps.length]),
  });
  const ranking = apps.map((app, slot) => ({ app, probability: probabilities[slot] }));
  console.log(JSON.stringify(ranking.sort((a, b) => b.probability - a.probability)));
}

async function check() {
  const vectors = readJson(vectorsFile);
  let worst = 0;
  for (const vector of vectors) {
    const actual = await run(vector);
    worst = Math.max(worst, ...vector.probabilities.data.map((expected, i) => Math.abs(expected - actual[i])));
  }
  console.log(JSON.stringify({ vectors: vectors.length, worst }));
  process.exitCode = worst <= graph.tolerance ? 0 : 1;
}

await (vectorsFile ? check() : rank());
