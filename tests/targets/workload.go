// A workload of test_combinations.py. tests/harness/workload.py describes the orders.
package main

// #include <stdlib.h>
// #include <sys/stat.h>
import "C"

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"unsafe"
)

var total int

// The tests name the thread that follows their orders, so it must stay the same one.
func init() { runtime.LockOSThread() }

//go:noinline
func spin(rounds int) {
	for number := 0; number < rounds; number++ {
		total ^= number
	}
}

//go:noinline
func call(text string) {
	path := C.CString(text)
	defer C.free(unsafe.Pointer(path))
	C.mkdir(path, 0)
}

// func probes this in place of the library's mark, so that Go's own code is probed.
//
//go:noinline
func mark(phase int) { call("@mark " + strconv.Itoa(phase)) }

//go:noinline
func inner(verb, argument string) {
	number, _ := strconv.Atoi(strings.TrimPrefix(argument, "@mark "))
	if verb == "spin" {
		spin(number)
	} else if strings.HasPrefix(argument, "@mark ") {
		mark(number)
	} else {
		call(argument)
	}
}

//go:noinline
func outer(verb, argument string) { inner(verb, argument) }

// A goroutine that ends while it is locked to its thread takes the thread with it.
func markInThreads(count int) {
	done := make(chan bool, count)
	for i := 0; i < count; i++ {
		go func() {
			runtime.LockOSThread()
			outer("call", "@mark 3")
			done <- true
		}()
	}
	for i := 0; i < count; i++ {
		<-done
	}
}

func main() {
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); fmt.Println("done") {
		verb, argument, _ := strings.Cut(lines.Text(), " ")
		if verb == "threads" {
			count, _ := strconv.Atoi(argument)
			markInThreads(count)
		} else {
			outer(verb, argument)
		}
	}
}
