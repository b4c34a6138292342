<?php
// Seeks in a file from many kinds of stack, once it is sent a line. Each seek goes to an offset of
// its own, and the program prints that offset with its own stack. Rehearsals warm the JIT first.

namespace Shop;

require __DIR__ . '/backtrace.php';

$file = fopen(__FILE__, 'r');
$offset = null;

/** Prints the caller's stack, which then goes on from the same line. */
function tell(string $scene): int
{
    global $offset;
    if ($offset === null) {
        return 0;
    }
    echo json_encode([$scene, ++$offset, own_stack(1)]), "\n";
    return $offset;
}

function mark(string $scene): int
{
    return fseek($GLOBALS['file'], tell($scene));
}

trait Taxed
{
    public function größe()
    {
        return mark('classes');
    }
}

class Order
{
    public static function place()
    {
        return (new static())->total();
    }
}

class Basket extends Order
{
    use Taxed;

    public function total()
    {
        $each = function () {
            return $this->größe();
        };
        return $each();
    }

    public function __call($name, $arguments)
    {
        return $this->missing;
    }

    public function __get($name)
    {
        return mark('magic');
    }
}

class Receipt
{
    public function __destruct()
    {
        mark('destructors');
    }
}

function callbacks()
{
    $pair = [2, 1];
    array_map(function () use ($pair) {
        usort($pair, fn () => preg_replace_callback('/a/', fn () => mark('callbacks'), 'a') <=> 0);
    }, [1]);
    (new class {
        public function run()
        {
            mark('anonymous');
        }
    })->run();
}

function leaves()
{
    yield 1;
    yield mark('generators');
}

function branches(int $left)
{
    yield 0;
    yield from $left ? branches($left - 1) : leaves();
}

function relay(\Generator $shared)
{
    yield from $shared;
}

function generators()
{
    foreach ([leaves(), relay(leaves()), branches(5)] as $generator) {
        foreach ($generator as $_) {
        }
    }
    // Two generators delegate to one.
    $shared = relay(leaves());
    [$first, $second] = [relay(relay($shared)), relay($shared)];
    $second->current();
    $first->current();
    $first->next();
}

function fibers()
{
    $outer = new \Fiber(function () {
        mark('fibers');
        \Fiber::suspend();
        (new \Fiber(fn () => array_map('Shop\mark', ['fibers'])))->start();
    });
    $outer->start();
    $outer->resume();
}

function throws()
{
    $kept = new Receipt();
    throw new \RuntimeException();
}

class Label
{
    public function __toString()
    {
        return (string) mark('conversions');
    }
}

function deep(int $left)
{
    return $left ? deep($left - 1) + 1 : mark('deep');
}

function play(int $depth)
{
    Basket::place();
    (new Basket())->unknown();
    callbacks();
    generators();
    new Receipt();
    try {
        throws();
    } catch (\RuntimeException $_) {
    }
    // From 8.4 on, a call of implode() has no frame.
    $text = \implode(',', [new Label(), $depth]);
    include __DIR__ . '/included.php';
    deep($depth);
    if (class_exists('Fiber')) {
        fibers();
    }
}

$rehearsals = $argv[1] ?? 300;
for ($i = 0; $i < $rehearsals; $i++) {
    play(3);
}
echo "ready\n";
fgets(STDIN);
$offset = 5000000;
play(1000);
register_shutdown_function(fn () => mark('shutdown'));
