// Reaches a system call in many ways, and prints V8's own account of the stack for each.
// Usage: node --allow-natives-syntax scenes.js ADDON [SCENE...]
// Each scene calls umask() with its number. A line of input starts them.
const fs = require('fs');
const vm = require('vm');

const intrinsic = (name) => new Function('f', `return %${name}(f)`);
const prepare = intrinsic('PrepareFunctionForOptimization');
const status = intrinsic('GetOptimizationStatus');
const major = parseInt(process.versions.node);
const addon = { exports: {} };
let scene = null;

Error.stackTraceLimit = Infinity;
Error.prepareStackTrace = (error, sites) => sites.filter((site) => !site.isAsync());

function tell(sites) {
  const frames = sites.map((site) => [site.getFunctionName(), site.getFileName(), site.getLineNumber()]);
  fs.writeSync(1, JSON.stringify([scene.name, scene.number, frames]) + '\n');
  scene = null;
}

// The call comes first, so that the stack is sampled before V8 has done any work to print it.
function mark() {
  if (scene?.isWarm) (process.umask(scene.number), tell(new Error().stack));
  return 1;
}
intrinsic('NeverOptimizeFunction')(mark);

// Makes three functions of their own for each tier, of which the compilers inline two.
function shop(name) {
  return vm.runInThisContext(`(function (mark) {
    function tax(n) {
      const rate = n % 3;
      return mark() + rate;
    }
    class Basket {
      price(n) {
        let sum = n * 2;
        sum += tax(n);
        return sum;
      }
    }
    const basket = new Basket();
    function total(n) {
      const base = n + 1;
      return base +
        basket.price(n);
    }
    return [total, Basket.prototype.price, tax];
  })`, { filename: `/shop/${name}.js`, lineOffset: 100 });
}

function warm(functions, run) {
  functions.forEach(prepare);
  scene.isWarm = false;
  for (let i = 0; i < 30; i++) run(i);
  scene.isWarm = true;
}

// The bits of V8's OptimizationStatus for each tier.
const tiers = major < 26 ? { baseline: 1 << 15, maglev: 1 << 5, turbofan: 1 << 6 } :
  { baseline: 1 << 14, maglev: 1 << 4, turbofan: 1 << 5 };

function inTier(tier, compile, marker = mark) {
  const functions = shop(scene.name)(marker);
  warm(functions, functions[0]);
  compile(functions);
  functions[0](7);
  if (tier && !(status(functions[0]) & tiers[tier])) throw Error(`not ${tier}: ${status(functions[0])}`);
}

const optimise = ([total]) => intrinsic('OptimizeFunctionOnNextCall')(total);

function Till() { this.open = mark(); }
Till.prototype.count = function () { return new Till(); };

// A module that exports run(), which calls the function that it imports as env.mark.
const wasm = new WebAssembly.Module(Uint8Array.from([
  0, 0x61, 0x73, 0x6d, 1, 0, 0, 0, 1, 5, 1, 0x60, 0, 1, 0x7f,
  2, 12, 1, 3, ...Buffer.from('env'), 4, ...Buffer.from('mark'), 0, 0,
  3, 2, 1, 0, 7, 7, 1, 3, ...Buffer.from('run'), 0, 1, 10, 6, 1, 4, 0, 0x10, 0, 0x0b]));

const scenes = {
  interpreted() { shop(scene.name)(mark)[0](7); },
  baseline() { inTier('baseline', (functions) => functions.forEach(intrinsic('CompileBaseline'))); },
  maglev() { inTier('maglev', ([total]) => intrinsic('OptimizeMaglevOnNextCall')(total)); },
  turbofan() { inTier('turbofan', optimise); },
  // The code is discarded while its frame is still on the stack.
  deoptimised() {
    let total = null;
    const discard = () => { if (total) intrinsic('DeoptimizeFunction')(total); return mark(); };
    intrinsic('NeverOptimizeFunction')(discard);
    inTier(null, (functions) => { optimise(functions); total = functions[0]; }, discard);
  },
  // The running loop moves to code that its function does not point at.
  replaced() {
    const loop = new Function('step', 'scene', `
      for (let i = 0; i < 60; i++) {
        if (i == 30) %OptimizeOsr();
        scene.isWarm = i == 59;
        step();
      }`);
    const step = () => mark() + 1;
    [loop, step].forEach(prepare);
    loop(step, scene);
  },
  recursive() { (function descend(n) { return n ? descend(n - 1) + 1 : mark(); })(150); },
  anonymous() { [1].map(() => [2].filter(() => mark())); }, // two on a line
  sorted() { [2, 1].sort(function compare() { return mark(); }); },
  constructed() { Till.prototype.count(); },
  accessor() { return class { static get size() { return mark(); } }.size; },
  generator() { return [...(function* numbers() { yield 1; yield mark(); })()]; },
  async awaited() { await null; mark(); },
  timer() { return new Promise((resolve) => setTimeout(function ring() { resolve(mark()); })); },
  replacer() { 'abc'.replace(/b+/g, function swap() { return mark(); }); },
  revived() { JSON.parse('1', function revive() { return mark(); }); },
  unicode() { (function größe_价格𝒳() { return mark(); })(); },
  separators() { vm.runInThisContext('(f) => {\r\n\r"价";\u2028\n f(); }', 'lines.js')(mark); },
  // So many captured variables that V8 keeps their names in a hash table.
  crowded() {
    const names = Array.from({ length: 90 }, (_, i) => `v${i}`);
    vm.runInThisContext(`(function crowd(f, ${names}) {\n f(); return () => [${names}]; })`, 'crowd.js')(mark);
  },
  wasm() { new WebAssembly.Instance(wasm, { env: { mark } }).exports.run(); },
  addon() { addon.exports.callBack(function called() { return mark(); }); },
  async module() { (await import('./module name.mjs')).viaModule(mark); },
};

async function main() {
  const [addonPath, ...names] = process.argv.slice(2);
  process.dlopen(addon, addonPath);
  fs.writeSync(1, 'ready\n');
  fs.readSync(0, Buffer.alloc(1));
  for (const [index, name] of (names.length ? names : Object.keys(scenes)).entries()) {
    scene = { name, number: index + 1, isWarm: true };
    // Node 18 and 20 are built without Maglev.
    if (name !== 'maglev' || process.config.variables.v8_enable_maglev) await scenes[name]();
  }
  fs.writeSync(1, 'done\n');
  fs.readSync(0, Buffer.alloc(1));
}

main().catch((error) => { console.error(error.message); process.exit(1); });
