// Compiles, runs and drops functions without end, while the collector moves all that it can.
// Usage: node --expose-gc --compact-on-every-full-gc churn.js SECONDS
// Round N has outer_N > middle_N > inner_N in /churn/N.js, which call each other on lines N + 2,
// N + 3 and N + 4. So a frame with another round's name, file or line shows.
const fs = require('fs');
const vm = require('vm');

const cpuSeconds = () => process.cpuUsage().user / 1e6;
const kept = [];

function compile(round) {
  return vm.runInThisContext(`() => {
    function outer_${round}(n) { let sum = 0; for (let i = 0; i < n; i++) sum += middle_${round}(i); return sum; }
    function middle_${round}(i) { return inner_${round}(i).length + 1; }
    function inner_${round}(i) { const all = []; for (let k = 0; k < 20; k++) all.push({ i, k }); return all; }
    return outer_${round};
  }`, { filename: `/churn/${round}.js`, lineOffset: round });
}

fs.writeSync(1, 'ready\n');
fs.readSync(0, Buffer.alloc(1));
for (let round = 1, end = cpuSeconds() + Number(process.argv[2]); cpuSeconds() < end; round++) {
  const closures = compile(round);
  // Each call has new closures, which the next scavenge moves.
  for (let i = 0; i < 30; i++) closures()(round % 4 ? 50 : 2000);
  kept[round % 7] = closures;
  if (round % 3 == 0) global.gc();
}
fs.writeSync(1, 'done\n');
fs.readSync(0, Buffer.alloc(1));
