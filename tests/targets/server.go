// An HTTP server on loopback, and the clients that load it. Each request grows a stack and sleeps.
package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

//go:noinline
func grow(depth int) int {
	var room [512]byte
	if depth > 0 {
		return grow(depth-1) + int(room[depth%512]) + 1
	}
	return 0
}

//go:noinline
func victim(path string, depth int) int {
	time.Sleep(2 * time.Millisecond)
	return grow(depth) + len(path)
}

func main() {
	amount, _ := strconv.Atoi(os.Args[2])
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	go http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		fmt.Fprint(w, victim(r.URL.Path, 40))
	}))
	fmt.Println("ready")
	bufio.NewReader(os.Stdin).ReadString('\n')

	var total int64
	var done sync.WaitGroup
	for client := 0; client < 10; client++ {
		done.Add(1)
		go func(url string) {
			defer done.Done()
			for i := 0; i < amount/10; i++ {
				response, err := http.Get(url)
				if err != nil {
					panic(err)
				}
				body, _ := io.ReadAll(response.Body)
				number, _ := strconv.Atoi(string(body))
				atomic.AddInt64(&total, int64(number))
			}
		}(fmt.Sprintf("http://%s/page%d", listener.Addr(), client%2))
	}
	done.Wait()
	fmt.Println(total)
}
