<?php
// The program's own account of its stack, from debug_backtrace(), for comparing with tracer's.

/** The caller's stack, innermost first, as [function, file, line]. Internal functions have no place. */
function own_stack(int $skipped = 0): array
{
    // An entry names a function, and gives the place in its caller.
    $calls = array_slice(debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS), $skipped);
    $stack = [];
    foreach ($calls as $i => $call) {
        $caller = $calls[$i + 1] ?? ['function' => '{main}'];
        if (!isset($call['file']) && !isset($calls[$i + 1])) {
            break;
        }
        $class = isset($caller['class']) ? explode("\0", $caller['class'])[0] . '::' : '';
        $stack[] = [$class . $caller['function'], $call['file'] ?? null, $call['line'] ?? 0];
    }
    return $stack;
}
