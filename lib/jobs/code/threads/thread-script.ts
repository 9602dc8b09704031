/** What runs in a step's thread. It is text, so that it needs no file beside whichever bundle holds it. */
export const THREAD_SCRIPT = String.raw`
const { parentPort, workerData } = process.getBuiltinModule('node:worker_threads');
const { format } = process.getBuiltinModule('node:util');
const send = (message) => parentPort.postMessage(message);
const exit = process.exit.bind(process);
const replies = new Map();
const underWay = new Set();
let calls = 0;
Error.stackTraceLimit = 50;

for (const stream of [process.stdout, process.stderr]) {
  stream.write = (chunk, ...rest) => {
    send({ print: typeof chunk === 'string' ? chunk : Buffer.from(chunk).toString() });
    rest.find((argument) => typeof argument === 'function')?.();
    return true;
  };
}

function end(result) {
  send({ result });
  exit();
}

function describe(error, depth = 0) {
  if (!(error instanceof Error)) return format(error);
  const text = error.name === 'Error' && error.message ? error.message : error.name + ': ' + error.message;
  return error.cause === undefined || depth > 4 ? text : text + ': ' + describe(error.cause, depth + 1);
}

const kinds = new WeakMap();
const threw = (error) =>
  ({ kind: 'threw', message: describe(error), stack: String(error?.stack), errorKind: kinds.get(error) });
const fail = (error) => end(threw(error));
process.on('uncaughtException', fail).on('unhandledRejection', fail);
process.exit = (code) => fail(new Error('it called process.exit(' + (code ?? '') + '); return or throw instead'));

async function ask(method, ...inputs) {
  // Made here, so that its stack shows the caller.
  const error = new Error();
  const id = ++calls;
  send({ call: { id, method, inputs } });
  const answered = new Promise((resolve) => replies.set(id, resolve));
  underWay.add(answered);
  const { value, refusal } = await answered;
  underWay.delete(answered);
  replies.delete(id);
  if (!refusal) return value;
  kinds.set(error, refusal.kind);
  throw Object.assign(error, { message: refusal.message });
}

function contextOf({ context, buckets }, isOver) {
  const method = (name) => (...inputs) => {
    if (isOver()) throw new Error(name + ' was called for an item that had ended; an await is missing');
    return ask(name, ...inputs);
  };
  const objects = ['read', 'readText', 'write', 'list', 'delete'].map((name) => [name, method('objects.' + name)]);
  return {
    ...context,
    query: method('query'),
    objects: { ...buckets, ...Object.fromEntries(objects) },
    log: console.log,
    skip: (reason = '') => end({ kind: 'skipped', reason: String(reason) }),
  };
}

const isAtRest = () => underWay.size === 0 && process.getActiveResourcesInfo().every((kind) => kind === 'MessagePort');

let step;
async function run(invocation) {
  step ??= await import('data:text/javascript;base64,' + Buffer.from(workerData).toString('base64'));
  if (typeof step.default !== 'function') throw new Error('its default export is not a function');
  let isOver = false;
  const context = contextOf(invocation, () => isOver);
  const { item } = invocation;
  let value;
  try {
    value = await (item ? step.each(item.value, context) : step.default(context));
  } catch (error) {
    if (!item || !isAtRest()) throw error;
    isOver = true;
    // A new thread costs thirty times what an item does, so one that a failed item has left nothing in goes on.
    await new Promise(setImmediate);
    if (!isAtRest()) throw error;
    return { ...threw(error), isReusable: true };
  }
  // A query that nobody awaited is finished, and so is whatever it leads to.
  do {
    await Promise.all(underWay);
    await new Promise(setImmediate);
  } while (underWay.size > 0);
  isOver = true;
  if (item || !step.each) return { kind: 'returned' };
  if (!Array.isArray(value)) throw new Error('it exports each, so its default export must return a list');
  return { kind: 'returned', items: JSON.stringify(value) };
}

parentPort.on('message', ({ invocation, reply }) => {
  if (reply) replies.get(reply.id)(reply);
  else run(invocation).then((result) => send({ result }), fail);
});
`;
