// Takes its functions through all of V8's tiers.
function fib(n) {
  return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

function shuffle(n) {
  const rows = Array.from({ length: n }, (_, i) => ({ id: i, key: String((i * 7919) % 1000) }));
  return JSON.stringify(rows.sort((a, b) => a.key.localeCompare(b.key))).length;
}

const cpuSeconds = () => process.cpuUsage().user / 1e6;

for (const end = cpuSeconds() + Number(process.argv[2]); cpuSeconds() < end; ) {
  fib(30);
  shuffle(2000);
}
