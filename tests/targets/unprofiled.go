// It cannot read a heap profile, so the linker turns that off. It takes the commands of leaks.go.
package main

import "fmt"

var kept [][]byte

//go:noinline
func leak() {
	kept = append(kept[:0], make([]byte, 4096))
}

func main() {
	count := 0

	leak()
	fmt.Println("ready")
	for {
		if _, err := fmt.Scan(&count); err != nil {
			return
		}
		for i := 0; i < count; i++ {
			leak()
		}
		fmt.Println(count)
	}
}
