// An HTTP server that sends itself 100 requests at once, each handled on a new goroutine.
package main

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// The stack has to grow at its entry, and again beneath it.
//
//go:noinline
func descend(depth int) int {
	var ballast [512]int
	ballast[depth] = 1
	if depth == 0 {
		return ballast[0]
	}
	return descend(depth-1) + ballast[depth]
}

// The result is in its caller's frame, which moves meanwhile.
//
//go:noinline
func fill(result *int, id int) {
	*result = descend(9)*100 + id
}

// It gives 1000 + id, but panics for every tenth id.
//
//go:noinline
func handle(id int) (int, error) {
	var scratch [4096]int
	fill(&scratch[id], id)
	if id%10 == 0 {
		panic("a tenth")
	}
	return scratch[id], nil
}

func serve(writer http.ResponseWriter, request *http.Request) {
	id, _ := strconv.Atoi(request.URL.Path[1:])
	result, _ := handle(id)
	fmt.Fprint(writer, result)
}

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	server := http.Server{Handler: http.HandlerFunc(serve), ErrorLog: log.New(io.Discard, "", 0)}
	go server.Serve(listener)

	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	var group sync.WaitGroup
	var right int64
	for id := 0; id < 100; id++ {
		group.Add(1)
		go func(id int) {
			defer group.Done()
			if response, err := client.Get(fmt.Sprintf("http://%s/%d", listener.Addr(), id)); err == nil {
				if body, _ := io.ReadAll(response.Body); string(body) == strconv.Itoa(1000+id) {
					atomic.AddInt64(&right, 1)
				}
			}
		}(id)
	}
	group.Wait()
	// A handler that has panicked closes its connection before it has recovered. In the end only
	// this goroutine and the listener's are left.
	for runtime.NumGoroutine() > 2 {
		time.Sleep(time.Millisecond)
	}
	fmt.Println(right, "right answers")
}
