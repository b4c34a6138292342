// Goroutines that are on no thread.
//
//	parked scenes    one of each kind of wait; on a line of input it prints Go's own dump of them
//	parked many N    N goroutines, of which a tenth wait for a mutex
//	parked restless  goroutines that keep running, and whose stacks keep moving
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync"
	"time"
)

type account struct {
	balance int64
	lock    sync.Mutex
}

var (
	cacheLock sync.Mutex
	tableLock sync.RWMutex
	never     = make(chan int)
)

//go:noinline
func slowCall(reply chan int) {
	select {
	case <-reply:
	case <-never:
	}
}

// It lets go of the lock on one path only, and the waiters are in another function.
//
//go:noinline
func refreshCache(isFresh bool, taken chan int) {
	cacheLock.Lock()
	if isFresh {
		cacheLock.Unlock()
		return
	}
	taken <- 1
	slowCall(taken)
	cacheLock.Unlock()
}

// It has held the lock, but has let go by the time that it waits.
//
//go:noinline
func visitCache(taken chan int) {
	cacheLock.Lock()
	cacheLock.Unlock()
	taken <- 1
	slowCall(make(chan int))
}

//go:noinline
func readCache() {
	cacheLock.Lock() // waits for the cache
	cacheLock.Unlock()
}

//go:noinline
func (from *account) transfer(to *account, both *sync.WaitGroup) {
	from.lock.Lock()
	defer from.lock.Unlock()
	both.Done()
	both.Wait()
	to.lock.Lock()
	defer to.lock.Unlock()
	to.balance += from.balance
}

//go:noinline
func scanTable(taken chan int) {
	tableLock.RLock()
	defer tableLock.RUnlock()
	taken <- 1
	time.Sleep(time.Hour)
}

//go:noinline
func writeTable() {
	tableLock.Lock()
	tableLock.Unlock()
}

//go:noinline
func readTable() {
	for tableLock.TryRLock() {
		tableLock.RUnlock()
		runtime.Gosched()
	}
	tableLock.RLock()
	tableLock.RUnlock()
}

//go:noinline
func worker(jobs chan int) {
	for range jobs {
	}
}

//go:noinline
func descend(depth int, bottom func()) int {
	var room [200]byte
	if depth == 0 {
		bottom()
		return 0
	}
	return descend(depth-1, bottom) + int(room[depth%200])
}

func holdCache() {
	taken := make(chan int)
	go visitCache(taken)
	<-taken
	held := make(chan int)
	go refreshCache(len(os.Args) == 0, held)
	<-held
}

func playScenes() {
	holdCache()
	for i := 0; i < 20; i++ {
		go readCache()
	}
	taken := make(chan int)
	go scanTable(taken)
	<-taken
	go writeTable()
	go readTable()
	first, second, both := &account{}, &account{}, &sync.WaitGroup{}
	both.Add(2)
	go first.transfer(second, both)
	go second.transfer(first, both)
	for i := 0; i < 50; i++ {
		go worker(never)
	}
	go descend(30, func() { make(chan int) <- 1 })
	go func() {
		condition := sync.NewCond(&sync.Mutex{})
		condition.L.Lock()
		condition.Wait()
	}()
	reader, writer, _ := os.Pipe()
	go func() {
		reader.Read(make([]byte, 1))
		writer.Close()
	}()
}

//go:noinline
func left(depth int) { descend(depth, func() { time.Sleep(time.Microsecond) }) }

//go:noinline
func right(depth int) { climb(depth) }

//go:noinline
func climb(depth int) {
	if depth == 0 {
		runtime.Gosched()
		return
	}
	climb(depth - 1)
}

func fidget() {
	for turn := 0; ; turn++ {
		left(turn % 40)
		right(turn % 23)
		if turn%500 == 0 {
			runtime.GC()
		}
	}
}

func main() {
	switch os.Args[1] {
	case "scenes":
		playScenes()
	case "many":
		count, _ := strconv.Atoi(os.Args[2])
		holdCache()
		for i := 0; i < count; i++ {
			if i%10 == 0 {
				go readCache()
			} else {
				go worker(never)
			}
		}
	case "restless":
		for i := 0; i < 20; i++ {
			go fidget()
		}
	}
	fmt.Println("ready")
	bufio.NewReader(os.Stdin).ReadString('\n')
	dump := make([]byte, 1<<20)
	os.Stdout.Write(dump[:runtime.Stack(dump, true)])
}
