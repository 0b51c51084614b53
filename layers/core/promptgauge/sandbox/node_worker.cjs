// The program in a Node worker: one JSON request a line in, one marked `[outcome, value]` a line out.
"use strict";
const fs = require("node:fs");
const Module = require("node:module");
const { dirname, join } = require("node:path");
const { pathToFileURL } = require("node:url");
const { compileFunction } = require("node:vm");
const { Worker } = require("node:worker_threads");

const MARK = "\0promptgauge\0";
const TYPESCRIPT = /\.[cm]?ts$/;
const logger = { debug() {}, info: console.error, warn: console.error, error: console.error };
const write = process.stdout.write.bind(process.stdout);
process.stdout.write = process.stderr.write.bind(process.stderr);

// The script could not run, which says nothing about the output that it was given.
class Unusable extends Error {}

// A thread of its own, since a script that never yields would hold up a timer.
const watchdog = new Worker(
  `let timer;
   require("node:worker_threads").parentPort.on("message", seconds => {
     clearTimeout(timer);
     if (seconds) timer = setTimeout(() => process.kill(process.pid, "SIGKILL"), Math.min(seconds * 1000 + 1, 2e9));
   });`,
  { eval: true, execArgv: [] },
);

function once(make) {
  const made = new Map();
  return (key, ...rest) => (made.has(key) ? made : made.set(key, make(key, ...rest))).get(key);
}

function installed(name, path) {
  const folder = name.split("/").slice(0, name.startsWith("@") ? 2 : 1).join("/");
  return Module.createRequire(path).resolve.paths(name).some(root => fs.existsSync(join(root, folder)));
}

function present(name, path) {
  if (Module.isBuiltin(name) || /^(#|file:)/.test(name)) return true;
  if (!/^[./]/.test(name) && installed(name, path)) return true;
  return [name, ...otherSpellings(name)].some(each => {
    try {
      return Module.createRequire(path).resolve(each);
    } catch {
      return false;
    }
  });
}

// TypeScript projects leave the extension off an import, or write the one that it will have once compiled.
function otherSpellings(name) {
  return name.startsWith(".") ? [name.replace(/\.([cm]?)js$/, ".$1ts"), `${name}.ts`, `${name}.js`, `${name}/index.ts`] : [];
}

function needTypeScript(path) {
  if (!installed("tsx", path) && !process.features.typescript) {
    throw new Unusable(
      `${path} is TypeScript, which Node ${process.versions.node} cannot run alone. ` +
        "Install Node 22.18 or later, or run `npm install --save-dev tsx` in its project.",
    );
  }
}

function inspect({ path, modules }) {
  if (TYPESCRIPT.test(path)) {
    needTypeScript(path);
    if (installed("tsx", path)) return null; // it follows tsconfig's paths, and drops the imports of types
    try {
      Module.stripTypeScriptTypes?.(fs.readFileSync(path, "utf8"));
    } catch (error) {
      const advice = /UNSUPPORTED/.test(error.code) ? " Run `npm install --save-dev tsx` in its project." : "";
      throw new Unusable(`Node cannot read ${path}: ${error.message}.${advice}`);
    }
  }
  const missing = modules.find(name => !present(name, path));
  if (missing) {
    const advice = /^[./]/.test(missing) ? "which is not there." : "which is not installed. Run `npm install` in its project.";
    throw new Unusable(`${path} needs the module '${missing}', ${advice}`);
  }
  return null;
}

const allowTypeScript = once((_, path) => {
  if (installed("tsx", path)) {
    const need = Module.createRequire(path);
    need("tsx/cjs/api").register();
    return need("tsx/esm/api").register();
  }
  Module.registerHooks?.({
    resolve(name, context, next) {
      let failure;
      for (const each of [name, ...otherSpellings(name)]) {
        try {
          return next(each, context);
        } catch (error) {
          failure ??= error;
        }
      }
      throw failure;
    },
  });
});

const load = once(async path => {
  try {
    if (TYPESCRIPT.test(path)) allowTypeScript(needTypeScript(path), path);
    return await import(pathToFileURL(path)).catch(error => {
      if (!/(require|module|exports) is not defined in ES module scope/.test(error?.message)) throw error;
      // As in promptfoo, CommonJS also runs in a package whose type is "module".
      const module = { exports: {} };
      const given = { module, exports: module.exports, require: Module.createRequire(path), __filename: path, __dirname: dirname(path) };
      compileFunction(fs.readFileSync(path, "utf8"), Object.keys(given), { filename: path })(...Object.values(given));
      return { default: module.exports };
    });
  } catch (error) {
    throw error instanceof Unusable ? error : new Unusable(`${path} does not load: ${error}`);
  }
});

const instance = once((_, Provider, options) => new Provider(options));

async function functionOf({ path, named, usual, provider }) {
  const module = await load(path);
  const holders = [module, module.default, module.default?.default];
  const candidates = named
    ? holders.map(holder => named.split(".").reduce((value, key) => value?.[key], holder))
    : [module.default?.default, module.default, ...holders.map(holder => holder?.[usual]), module];
  let found = candidates.find(value => typeof value === "function" || (provider && value?.callApi));
  if (!found) throw new Unusable(`${path} exports no function ${named ?? "as its default"}.`);
  if (provider && found.prototype?.callApi) found = instance(JSON.stringify([path, named, provider]), found, provider);
  return provider && found.callApi ? found.callApi.bind(found) : found;
}

// The call's spans join its trace, and leave their batch before its answer does.
async function traced({ path, args, tracing }, run) {
  if (!installed("@opentelemetry/api", path)) return run(...args);
  const { context, trace } = Module.createRequire(path)("@opentelemetry/api");
  const [, traceId, spanId] = tracing.traceparent.split("-");
  const parent = trace.setSpanContext(context.active(), { traceId, spanId, traceFlags: 1, isRemote: true });
  const value = await context.with(parent, () => run(...args));
  await trace.getTracerProvider().getDelegate?.().forceFlush?.()?.catch(() => {});
  return value;
}

function tracebackOf(error) {
  const frames = `${error?.stack}`.split("\n").filter(line => /^ +at /.test(line) && !/node:|node_worker|@opentelemetry|<anonymous>\)/.test(line));
  const shown = frames.slice(0, 8).map(line => line.replace("file://", "").replace(join(process.cwd(), "/"), "").slice(2, 200));
  return shown.length ? `\nTraceback (most recent call first):\n${shown.join("\n")}` : "";
}

async function call(request) {
  const context = request.args[1], id = context?.provider?.id;
  // In promptfoo's checks, it is a method.
  if (id) context.provider.id = Object.assign(() => id, { toString: () => id, toJSON: () => id });
  if (context?.prompt?.raw) context.prompt.toString = () => context.prompt.raw;
  if (request.provider) context.logger = logger;
  const run = await functionOf(request);
  const value = await (request.tracing ? traced(request, run) : run(...request.args));
  if (!/Generator$/.test(value?.[Symbol.toStringTag])) return value ?? request.args[request.orArgument];
  let text = "";
  for await (const part of value) {
    if (typeof part !== "string") throw new TypeError(`It yielded a ${typeof part}, which is not text.`);
    text += part;
  }
  return text;
}

function plain(_, value) {
  // JSON would turn these into {}.
  if ([Map, Set, Promise].some(kind => value instanceof kind)) throw `It returned a ${value.constructor.name}, which is not JSON.`;
  // Half of an emoji, which `slice` can leave, cannot be stored.
  return typeof value === "string" ? Buffer.from(value).toString() : value;
}

function failure(error) {
  if (error instanceof Unusable) return ["unusable", error.message];
  const text = `${error}${error?.cause ? ` (${error.cause.code ?? error.cause})` : ""}`.slice(0, 2000);
  if (/^RangeError: (Maximum call stack|Invalid string length)/.test(text)) return ["runaway", text];
  const ownFault = error instanceof ReferenceError || /MODULE_NOT_FOUND/.test(error?.code) || error?.message === "fetch failed";
  return [ownFault ? "unusable" : "threw", text + tracebackOf(error)];
}

async function answer(request) {
  try {
    return JSON.stringify(["returned", await { call, inspect }[request.kind](request)], plain);
  } catch (error) {
    return JSON.stringify(failure(error), plain);
  }
}

process.on("SIGINT", () => {});
process.removeAllListeners("warning");
(async () => {
  // Not readline, which also ends a line at U+2028.
  let parts = [];
  for await (const chunk of process.stdin) {
    parts.push(chunk);
    if (chunk.at(-1) !== 10) continue;
    const request = JSON.parse(Buffer.concat(parts).toString());
    parts = [];
    watchdog.postMessage(request.timeout_s);
    const line = await answer(request);
    watchdog.postMessage(0);
    write(`${MARK}${line}\n`);
  }
  process.exit();
})();
