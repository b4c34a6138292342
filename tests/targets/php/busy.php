<?php
// Prints its own stack and "ready", and then does one kind of work until it is killed.

require __DIR__ . '/backtrace.php';

function step(int $number): int
{
    return $number & 1 ? 3 * $number + 1 : $number >> 1;
}

class Worker
{
    /** Calls nothing in its loop, so PHP never saves the instruction that it has reached. */
    public function arithmetic(int $sum)
    {
        $sum += step($sum);
        for ($i = 0; $i < 1000000; $i++) { // the loop
            $sum = ($sum + $i) & 0xffff; // its body
        }
    }

    public function calls(int $seed)
    {
        for ($i = 1; $i < 10000; $i++) {
            $seed = strlen(md5((string) step($i + $seed)));
        }
    }

    public function matching(int $seed)
    {
        preg_match('/^(?:[a-z]+?\d|(.))*!/', str_repeat('abcdefghij ', 100 + $seed) . '!');
    }

    public function collecting(int $seed)
    {
        static $cycles = [];
        for ($i = count($cycles); $i < 20000; $i++) {
            $cycles[$i] = new stdClass();
            $cycles[$i]->all = &$cycles;
        }
        gc_collect_cycles();
    }

    public function compiling(int $seed)
    {
        eval('return;' . str_repeat('$a = [$b->c(1, 2), "d$e"];', 2000));
    }

    public function repeat(string $work, array $stack)
    {
        for ($round = 0;; $round++) {
            $this->$work($round & 7);
            if ($round == 5) {
                echo json_encode($stack), "\nready\n";
            }
        }
    }

    public function start(string $work)
    {
        array_map(fn () => $this->repeat($work, own_stack()), [1]);
    }
}

$worker = new Worker();
if (($argv[2] ?? '') == 'in a fiber') {
    (new Fiber([$worker, 'start']))->start($argv[1]);
}
$worker->start($argv[1]);
