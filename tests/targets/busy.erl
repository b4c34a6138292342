%% Computes in generated code, and calls the emulator's C for maps and garbage collection.
-module(busy).
-export([main/1]).

fib(N) when N < 2 -> N;
fib(N) -> fib(N - 1) + fib(N - 2).

shuffle(N) ->
    map_size(maps:from_list([{integer_to_binary(I * 7919), I} || I <- lists:seq(1, N)])).

cpu_ms() -> element(1, statistics(runtime)).

loop(End) ->
    fib(27),
    shuffle(5000),
    cpu_ms() < End andalso loop(End).

main([Milliseconds]) ->
    loop(cpu_ms() + list_to_integer(Milliseconds)),
    halt().
