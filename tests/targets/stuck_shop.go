// An HTTP server that holds a mutex while it asks another service, whose URL it is given, for a
// price. It prints its own port.
package main

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
)

type prices struct {
	known map[string]int
	lock  sync.Mutex
}

func fetchPrice(item string) int {
	response, err := http.Get(os.Args[1] + item) // the slow call
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return int(response.ContentLength)
}

func (cache *prices) lookUp(item string) int {
	cache.lock.Lock() // the wait
	defer cache.lock.Unlock()
	if _, ok := cache.known[item]; !ok {
		cache.known[item] = fetchPrice(item)
	}
	return cache.known[item]
}

func main() {
	cache := &prices{known: map[string]int{}}
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	fmt.Println("ready", listener.Addr().(*net.TCPAddr).Port)
	http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/health" {
			fmt.Fprint(w, cache.lookUp(r.URL.Path))
		}
	}))
}
