# Writes a probe library under a temporary name, loads it, deletes it, and fires it with random values.
# ARGS: the library's bytes, and "early" to load it before "ready".
using Libdl

function load()
    path = tempname()
    write(path, read(ARGS[1]))
    handle = dlopen(path)
    rm(path)
    handle
end

function main()
    handle = ARGS[2] == "early" ? load() : nothing
    println("ready")
    readline()
    handle = handle === nothing ? load() : handle
    semaphore = Ptr{UInt16}(dlsym(handle, :julia_test_semaphore))
    while unsafe_load(semaphore) == 0
        sleep(0.001)
    end
    sleep(0.05)
    values = rand(Int64, 10_000)
    foreach(value -> ccall(dlsym(handle, :fire), Cvoid, (Int64,), value), values)
    println(count(<(0), values), " ", count(>=(2^62), values))
end

main()
