// Spends its time on both stacks of its threads: in C, in Go called from C, and in the runtime.
package main

/*
#include <time.h>

extern long backInGo(long);

__attribute__((noinline)) static long spin_in_c(long n) {
	for (volatile long i = 0; i < n; i++);
	return n;
}

__attribute__((noinline)) static long call_back(long n) { return backInGo(n) + 1; }
*/
import "C"

import (
	"os"
	"time"
)

var kept [][]byte

func mix(n int) int { // inlined
	return n*n ^ n>>3 // in mix
}

//go:noinline
func leaf(n int) (sum int) {
	for i := 0; i < n; i++ {
		sum = mix(sum + i) // in leaf
	}
	return sum
}

//go:noinline
func deep(n int) int {
	if n == 0 {
		return 0
	}
	return deep(n-1) + 1
}

//export backInGo
func backInGo(n C.long) C.long {
	return C.long(leaf(int(n))) + C.spin_in_c(n)
}

//go:noinline
func round(done chan bool) {
	leaf(500000)
	C.spin_in_c(500000)
	C.call_back(500000)
	deep(1500)
	for i := 0; i < 10000; i++ {
		time.Now()
	}
	for i := 0; i < 50; i++ {
		kept = append(kept[len(kept)/100:], make([]byte, 40000))
	}
	done <- true
}

func main() {
	length, _ := time.ParseDuration(os.Args[1] + "s")
	done := make(chan bool)
	for ; time.Duration(C.clock())*time.Microsecond < length; <-done {
		go round(done)
	}
}
