# Compiles its functions only once it is told to go, and then runs them or aborts in one.
@inline wave(x) = x * x + sin(x)

@noinline function inner!(sums, n)
    for i in 1:n
        sums[1] += wave(i * 1.0)
    end
    return sums
end

# Through the runtime's dispatch, which is C.
@noinline outer(n) = Base.invokelatest(inner!, [0.0], n)[1] + 1

@noinline doomed(n) = ccall(:abort, Cint, ()) + n

function main(seconds)
    deadline = time() + seconds
    while time() < deadline
        outer(100_000)
    end
end

println("ready")
readline()
ARGS[1] == "abort" ? doomed(1) : main(parse(Float64, ARGS[1]))
