// A service that keeps a buffer for each request. A line with a number has it serve so many and
// then collect its garbage; it answers with the requests served and the bytes leaked.
package main

import (
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
)

const leakBytes = 4096

var kept [][]byte
var cache [200][]byte
var sink []byte

//go:noinline
func useBuffers() {
	for i := 0; i < 4; i++ {
		sink = make([]byte, 2048)
	}
}

//go:noinline
func refreshCache(number int) {
	cache[number%len(cache)] = make([]byte, 1024)
}

// This is inlined into its caller.
func newBuffer() []byte {
	return make([]byte, leakBytes) // the leak
}

//go:noinline
func leak() {
	kept = append(kept, newBuffer())
}

func main() {
	served, count := 0, 0

	fmt.Println("ready")
	for {
		if _, err := fmt.Scan(&count); err != nil {
			return
		}
		for ; count > 0; count, served = count-1, served+1 {
			useBuffers()
			refreshCache(served)
			leak()
		}
		runtime.GC()
		if len(os.Args) > 1 {
			file, _ := os.Create(os.Args[1])
			pprof.WriteHeapProfile(file)
			file.Close()
		}
		fmt.Println(served, served*leakBytes)
	}
}
