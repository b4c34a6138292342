// A workload of test_combinations.py. tests/harness/workload.py describes the orders.
const fs = require('fs');

function spin(rounds) {
  let total = 0;
  for (let number = 0; number < rounds; number++) total ^= number;
  return total;
}

function inner(verb, argument) {
  return verb === 'spin' ? spin(Number(argument)) : fs.mkdirSync(argument);
}

function outer(verb, argument) {
  return inner(verb, argument);
}

// One byte at a time, so that it takes no more than its order.
function readLine() {
  const byte = Buffer.alloc(1);
  for (let line = ''; fs.readSync(0, byte); line += byte.toString())
    if (byte[0] === 10) return line;
  return null;
}

fs.writeSync(1, 'ready\n');
for (let line; (line = readLine()) !== null; fs.writeSync(1, 'done\n')) {
  const [verb, ...rest] = line.split(' ');
  outer(verb, rest.join(' '));
}
