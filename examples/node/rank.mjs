// Runs a habitcast model folder with no Python.
//
//   node rank.mjs MODEL_DIR             ranks the apps after the events below
//   node rank.mjs MODEL_DIR --learn     the same, having learned from each of those launches
//   node rank.mjs MODEL_DIR VECTORS     checks the graph against test vectors, such as MODEL_DIR/vectors.json

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import * as ort from "onnxruntime-web";

const [folder, option] = process.argv.slice(2);
const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));
const { graph } = readJson(join(folder, "manifest.json"));
ort.env.wasm.numThreads = 1;
const open = (name) => ort.InferenceSession.create(readFileSync(join(folder, name)));
const integers = ({ shape, data }) => new ort.Tensor("int64", BigInt64Array.from(data, BigInt), shape);

/** A graph's outputs for the three tables, each given as {shape, data}. */
function run(session, inputs) {
  return session.run(Object.fromEntries(session.inputNames.map((name) => [name, integers(inputs[name])])));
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

/** The inputs for a launch at the time of `query`, after the `launches`. An app is a candidate once it has a launch. */
function inputsAt(query, launches, apps) {
  const slots = appIds(apps).map((id, slot) => ({ candidate: +launches.some(({ app }) => app === slot), app_id: id }));
  return {
    launches: table("launches", launches, [1, launches.length]),
    queries: table("queries", [{ ...query, time_known: 1 }], [1, 1]),
    apps: table("apps", slots, [1, 1, apps.length]),
  };
}

/** Learns from each launch but the first, as a device would just before recording it, and then ranks at `now`. */
async function learnAndRank(now, launches, apps) {
  const describe = await open("describe.onnx");
  const learn = await open("learn.onnx");
  const score = await open("score.onnx");
  const layers = Object.values(readJson(join(folder, "habit.json")).layers);
  const size = layers.reduce((sum, { shape }) => sum + shape.reduce((a, b) => a * b), 0);
  let numbers = new ort.Tensor("float32", new Float32Array(4 * size), [1, 4, size]);
  let lessons = integers({ shape: [1], data: [0] });
  for (let seen = 1; seen < launches.length; seen++) {
    const features = await run(describe, inputsAt(launches[seen], launches.slice(0, seen), apps));
    const chosen = integers({ shape: [1, 1], data: [launches[seen].app] });
    ({ new_numbers: numbers, new_lessons: lessons } = await learn.run({ ...features, chosen, numbers, lessons }));
  }
  const change = new ort.Tensor("float32", numbers.data.slice(0, size), [1, size]);
  return score.run({ ...(await run(describe, inputsAt(now, launches, apps))), change });
}

async function rank() {
  const apps = ["mail", "maps", "chat"];
  const moment = (minute) => ({ time: Date.UTC(2026, 2, 2, 9, minute), utc_offset: 0 });
  const launches = Array.from({ length: 30 }, (_, minute) => ({ ...moment(minute), app: minute % apps.length }));
  const outputs = option
    ? await learnAndRank(moment(30), launches, apps)
    : await run(await open("model.onnx"), inputsAt(moment(30), launches, apps));
  const probabilities = outputs.probabilities.data;
  const ranking = apps.map((app, slot) => ({ app, probability: probabilities[slot] }));
  console.log(JSON.stringify(ranking.sort((a, b) => b.probability - a.probability)));
}

async function check() {
  const session = await open("model.onnx");
  const vectors = readJson(option);
  let worst = 0;
  for (const vector of vectors) {
    const actual = (await run(session, vector)).probabilities.data;
    worst = Math.max(worst, ...vector.probabilities.data.map((expected, i) => Math.abs(expected - actual[i])));
  }
  console.log(JSON.stringify({ vectors: vectors.length, worst }));
  process.exitCode = worst <= graph.tolerance ? 0 : 1;
}

await (option && option !== "--learn" ? check() : rank());
