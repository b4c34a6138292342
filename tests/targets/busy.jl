# Compiles its functions only once it is told to go, and then runs them, or aborts in LLVM.
@inline wave(x) = x * x + sin(x)

@noinline function inner!(sums, n)
    for i in 1:n
        sums[1] += wave(i * 1.0)  # calls wave
    end
    return sums
end

# Through the runtime's dispatch, which is C.
@noinline outer(n) = Base.invokelatest(inner!, [0.0], n)[1] + 1

# LLVM gives up on an instruction that belongs to another machine, while Julia compiles this.
doomed(n) = ccall("llvm.nvvm.read.ptx.sreg.tid.x", llvmcall, Int32, ()) + n

@noinline provoke_abort() = Base.invokelatest(doomed, 1) + 1

cpu_seconds() = ccall(:clock, Clong, ()) / 1e6

function main(seconds)
    deadline = cpu_seconds() + seconds
    while cpu_seconds() < deadline
        outer(100_000)
    end
end

println("ready")
readline()
if ARGS[1] == "abort"
    provoke_abort()
else
    # Half of it on a task, which has a stack of its own.
    main(parse(Float64, ARGS[1]) / 2)
    wait(@async main(parse(Float64, ARGS[1]) / 2))
end
