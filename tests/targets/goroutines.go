// Spins in a few goroutines.
package main

import "sync"

//go:noinline
func leaf(n int) int {
	for i := 0; i < 100; i++ {
		n = n*n ^ i
	}
	return n
}

//go:noinline
func spin(done *sync.WaitGroup) (sum int) {
	for i := 0; i < 1000000; i++ {
		sum += leaf(i)
	}
	done.Done()
	return sum
}

func main() {
	var done sync.WaitGroup
	for i := 0; i < 3; i++ {
		done.Add(1)
		go spin(&done)
	}
	done.Wait()
}
