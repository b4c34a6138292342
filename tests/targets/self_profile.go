// Writes Go's own CPU and heap profiles of itself, to the two files that it is given.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"time"
)

var kept [][]byte

func mix(value int) int { return value*31 ^ value>>3 }

//go:noinline
func crunch() (value int) {
	for began := time.Now(); time.Since(began) < 400*time.Millisecond; {
		for i := 0; i < 100000; i++ {
			value = mix(value + i)
		}
	}
	return value
}

//go:noinline
func hoard() {
	for i := 0; i < 100; i++ {
		kept = append(kept, make([]byte, 1<<20))
	}
}

func create(path string) *os.File {
	file, err := os.Create(path)
	if err != nil {
		panic(err)
	}
	return file
}

func main() {
	pprof.StartCPUProfile(create(os.Args[1]))
	crunch()
	pprof.StopCPUProfile()
	hoard()
	runtime.GC()
	pprof.WriteHeapProfile(create(os.Args[2]))
}
