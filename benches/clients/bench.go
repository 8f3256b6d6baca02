// Usage: bench MODE PORT. benches/clients.rs describes the input and output.
package main

import (
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"idgen"
)

var (
	ctx    = context.Background()
	client = redis.NewClient(&redis.Options{Addr: "127.0.0.1:" + os.Args[2]})
	ids    = idgen.New(client)
)

// subject returns a function that takes some IDs. Each has its own loop, so that no indirect call is timed with an ID.
func subject(word, key string) func(calls int) {
	onServer := func(take func() (int64, error)) func(int) {
		return func(calls int) {
			for range calls {
				check(take())
			}
		}
	}
	switch word {
	case "incr":
		return onServer(func() (int64, error) { return client.Incr(ctx, key).Result() })
	case "next":
		return onServer(func() (int64, error) { return ids.Next(ctx, key) })
	case "next-as":
		return onServer(func() (int64, error) { return ids.Next(ctx, key, "SEQUENCE", "START", "1000") })
	case "batch":
		return takeFrom(ids.BatchAllocator(key, 1000, time.Second))
	case "segment":
		return takeFrom(ids.SegmentAllocator(key, 100_000))
	case "atomic":
		counter := new(atomic.Int64)
		return func(calls int) {
			for range calls {
				counter.Add(1)
			}
		}
	}
	panic(word)
}

func takeFrom(allocator *idgen.Allocator) func(int) {
	return func(calls int) {
		for range calls {
			check(allocator.Next(ctx))
		}
	}
}

func check(_ int64, err error) {
	if err != nil {
		panic(err)
	}
}

func main() {
	made := map[string]func(int){}
	for {
		var word, key string
		var callers, callsPerLook, milliseconds int
		if _, err := fmt.Scanln(&word, &key, &callers, &callsPerLook, &milliseconds); err != nil {
			return
		}
		if made[word] == nil {
			made[word] = subject(word, key)
		}
		take, start := made[word], time.Now()
		var total atomic.Int64
		var group sync.WaitGroup
		for range callers {
			group.Go(func() {
				count := 0
				for ; time.Since(start).Milliseconds() < int64(milliseconds); count += callsPerLook {
					take(callsPerLook)
				}
				total.Add(int64(count))
			})
		}
		group.Wait()
		fmt.Println(float64(total.Load()) / time.Since(start).Seconds())
	}
}
