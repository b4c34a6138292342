// Fills its heap profile with more stacks than tracer reads. For each line of input it then leaks a
// mebibyte from its oldest stack, collects its garbage, and answers.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
)

var kept [][]byte
var sink []byte

//go:noinline
func leak() {
	kept = append(kept, make([]byte, 1<<20))
}

// Each value of bits takes another path of calls.
//
//go:noinline
func branch(depth int, bits int) {
	if depth == 0 {
		sink = make([]byte, 64)
	} else if bits%2 == 0 {
		branch(depth-1, bits/2)
	} else {
		branch(depth-1, bits/2)
		sink = nil
	}
}

func main() {
	runtime.MemProfileRate = 1
	// The linker keeps the profile only in a program that reads it.
	runtime.MemProfile(nil, false)
	input := bufio.NewScanner(os.Stdin)
	for round := 0; round == 0 || input.Scan(); round++ {
		leak()
		for bits := 0; round == 0 && bits < 70000; bits++ {
			branch(17, bits)
		}
		runtime.GC()
		fmt.Println("ready")
	}
}
