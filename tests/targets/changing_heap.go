// Writes three profiles of itself to the files that it is given: its heap while early() holds
// 30 MiB, its heap while late() holds 10 MiB, and where it blocked.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"time"
)

var kept []byte

//go:noinline
func early() { kept = make([]byte, 30<<20) }

//go:noinline
func late() { kept = make([]byte, 10<<20) }

func write(profile string, path string) {
	// The heap profile lags by up to two collections.
	runtime.GC()
	runtime.GC()
	file, err := os.Create(path)
	if err != nil {
		panic(err)
	}
	pprof.Lookup(profile).WriteTo(file, 0)
}

func main() {
	early()
	write("heap", os.Args[1])
	late()
	write("heap", os.Args[2])
	runtime.SetBlockProfileRate(1)
	<-time.After(20 * time.Millisecond)
	runtime.SetBlockProfileRate(0)
	write("block", os.Args[3])
}
