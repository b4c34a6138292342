<?php
// A workload of test_combinations.py. tests/harness/workload.py describes the orders.

function spin(int $rounds): int
{
    $total = 0;
    for ($number = 0; $number < $rounds; $number++) {
        $total ^= $number;
    }
    return $total;
}

function inner(string $verb, string $argument)
{
    if ($verb == 'spin') {
        spin((int) $argument);
    } else {
        mkdir($argument);
    }
}

function outer(string $verb, string $argument)
{
    inner($verb, $argument);
}

echo "ready\n";
while ($line = fgets(STDIN)) {
    [$verb, $argument] = explode(' ', trim($line), 2) + ['', ''];
    if ($verb != 'fork') {
        outer($verb, $argument);
    } elseif (pcntl_fork()) {
        pcntl_wait($status);
        exit(0);
    }
    echo "done\n";
}
