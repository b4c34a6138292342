// Does one kind of work. Usage: node work.js KIND [SECONDS of CPU time | ADDON]
// It says "ready" once it is warm, and starts on a line of input. Then it says "done", and stays, so
// that its functions can be read however late tracer comes to them.
const cluster = require('cluster');
const { once } = require('events');
const fs = require('fs');
const { Worker, parentPort, workerData } = require('worker_threads');

const [kind, argument] = workerData ?? process.argv.slice(2);
const cpuSeconds = () => process.cpuUsage().user / 1e6;

function repeat(work, seconds = Number(argument)) {
  for (const end = cpuSeconds() + seconds; cpuSeconds() < end;) work();
}

function fib(n) {
  return n < 2 ? n : fib(n - 1) + fib(n - 2); // fib
}

function square(x) {
  for (let i = 0; i < 50; i++) x = (x * x + i) % 9973; // square
  return x;
}

function sumSquares() {
  let sum = 0;
  for (let i = 0; i < 1e4; i++) sum += square(i); // sumSquares
  return sum;
}

// A module whose run() counts down from 2^20.
const wasm = new WebAssembly.Instance(new WebAssembly.Module(Uint8Array.from([
  0, 0x61, 0x73, 0x6d, 1, 0, 0, 0, 1, 4, 1, 0x60, 0, 0, 3, 2, 1, 0,
  7, 7, 1, 3, ...Buffer.from('run'), 0, 0,
  10, 25, 1, 23, 1, 1, 0x7f, 0x41, 0x80, 0x80, 0xc0, 0, 0x21, 0,
  0x03, 0x40, 0x20, 0, 0x41, 1, 0x6b, 0x22, 0, 0x0d, 0, 0x0b, 0x0b])));

// level1 calls level2, and so on. Each has more bytecode than the compilers will inline.
function deepChain(depth) {
  const padding = 'if (n < 0) n = Math.max(n, n * 3, n * 5, n * 7);'.repeat(20);
  const levels = Array.from({ length: depth }, (_, i) =>
    `function level${i + 1}(n) { ${padding} return ${i + 1 < depth ? `level${i + 2}` : 'leaf'}(n) + 1; }`);
  return require('vm').runInThisContext(`(leaf) => {\n${levels.join('\n')}\nreturn level1; }`, 'deep.js');
}

const text = 'ab'.repeat(2000);
const level1 = deepChain(100)(sumSquares);
const gate = new Int32Array(new SharedArrayBuffer(4));

function callWasm() { wasm.exports.run(); }
function match() { return /(a|b)*c(?=d)/.test(text); }
function litter() { global.kept = Array.from({ length: 1e5 }, (_, i) => ({ i })); }
function nap() { Atomics.wait(gate, 0, 0, 200); } // nap
function ask() { for (let i = 0; i < 7; i++) process.umask(0o22); }
function waitInWorker() { fs.writeSync(1, 'ready\n'); Atomics.wait(gate, 0, 0); } // waitInWorker
function spinInWorker() { for (let i = 0; i < 300; i++) fib(24); }
function spinInChild() { repeat(sumSquares); }

// Waits until each of two workers or children has sent a message.
const startTwo = (start) => Promise.all([start(), start()].map((each) => once(each, 'message')));

function crash() {
  const addon = { exports: {} };
  process.dlopen(addon, argument);
  addon.exports.crash();
}

const busy = { fib: () => fib(25), inlined: sumSquares, deep: () => level1(1), wasm: callWasm, regexp: match, litter };
const errands = {
  nap, ask, crash,
  idle: () => new Promise((resolve) => setTimeout(resolve, 300)),
  workers: () => startTwo(() => new Worker(__filename, { workerData: ['spin'] })),
  cluster: () => startTwo(() => cluster.fork()),
};

function sayAndWait(word) {
  fs.writeSync(1, `${word}\n`);
  fs.readSync(0, Buffer.alloc(1));
}

async function main() {
  if (busy[kind]) repeat(busy[kind], 0.1);
  sayAndWait('ready');
  await (busy[kind] ? repeat(busy[kind]) : errands[kind]()); // main
  sayAndWait('done');
  process.exit();
}

if (cluster.isWorker) {
  spinInChild();
  process.send('done');
} else if (kind === 'spin') {
  spinInWorker();
  parentPort.on('message', () => {}).postMessage('done');
} else if (kind === 'wait') {
  waitInWorker();
} else if (kind === 'parked') {
  new Worker(__filename, { workerData: ['wait'] });
} else {
  main();
}
