// The driver for go-redis: drive MODE PORT. programs.rs has the protocol.
package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"idgen"
)

var (
	ctx   = context.Background()
	aging = map[string]*idgen.Allocator{}
)

func main() {
	options := &redis.UniversalOptions{Addrs: []string{"127.0.0.1:" + os.Args[2]}, IsClusterMode: os.Args[1] == "cluster"}
	if os.Args[1] == "sentinel" {
		options.MasterName = "ids"
	}
	if os.Args[1] == "untimed" {
		options.ReadTimeout = -1
	}
	client := redis.NewUniversalClient(options)
	// Each command gets a copy, so the copies share one timer although their Patience differs.
	original := idgen.New(client)
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		words := strings.Split(input.Text(), "\t")
		ids := *original
		switch answer, err := run(client, &ids, words[0], words[1], words[2:]); {
		case errors.Is(err, idgen.ErrExhausted):
			fmt.Printf("error exhausted %q\n", err)
		case errors.Is(err, idgen.ErrUnavailable):
			fmt.Printf("error unavailable %q\n", err)
		case err != nil:
			fmt.Printf("error other %q\n", err)
		default:
			fmt.Println(answer)
		}
	}
}

func run(client redis.UniversalClient, ids *idgen.Client, verb, name string, rest []string) (any, error) {
	switch verb {
	case "create":
		return "", ids.Create(ctx, name, rest...)
	case "next":
		return ids.Next(ctx, name, rest...)
	case "text":
		return ids.NextText(ctx, name, rest...)
	case "segment":
		first, last, err := ids.Segment(ctx, name, 100, rest...)
		return fmt.Sprint(first, last), err
	case "peek":
		return ids.Peek(ctx, name, rest...)
	case "decode":
		parts, err := ids.Decode(ctx, name, rest[0])
		var unixMs, node any = "-", "-"
		if parts.Time != nil {
			unixMs = parts.Time.UnixMilli()
		}
		if parts.Node != nil {
			node = *parts.Node
		}
		return fmt.Sprintf("%v %v %v", unixMs, node, parts.Seq), err
	case "literal":
		return idgen.Literal(name), nil
	case "impatient":
		ids.Patience, _ = time.ParseDuration(rest[0] + "ms")
		return ids.Next(ctx, name)
	case "cancellable":
		own, cancel := context.WithCancel(ctx)
		defer cancel()
		ids.Patience, _ = time.ParseDuration(rest[0] + "ms")
		return ids.Next(own, name)
	case "deadline":
		limit, _ := time.ParseDuration(rest[0] + "ms")
		own, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		ids.Patience = time.Hour
		return ids.Next(own, name)
	case "hooked":
		hooked := redis.NewClient(&redis.Options{Addr: "127.0.0.1:" + os.Args[2]})
		hooked.AddHook(prefixHook{})
		return idgen.New(hooked).Next(context.WithValue(ctx, prefixHook{}, rest[0]), name, "SEQUENCE")
	case "advance":
		return "", ids.Advance(ctx, name, rest[0])
	case "count":
		return ids.Count(ctx, name, strings.Join(rest, ""))
	case "drop":
		existed, err := ids.Drop(ctx, name)
		return map[bool]int{true: 1}[existed], err
	case "moving":
		ring := redis.NewRing(&redis.RingOptions{Addrs: map[string]string{"a": "127.0.0.1:" + os.Args[2]}})
		return idgen.NewSegments(ring, name, 100, 7).NextID(ctx)
	case "allocate":
		return together(ids.SegmentAllocator(name, 100, rest...).Next)
	case "batch":
		return together(ids.BatchAllocator(name, 100, time.Hour, rest...).Next)
	case "with-node":
		return together(idgen.NewSegments(client, name, 100, 7).NextID)
	case "node":
		node, _ := strconv.ParseInt(rest[0], 10, 64)
		return run(client, ids.WithNode(node), rest[1], name, rest[2:])
	case "crowd":
		size, _ := strconv.Atoi(rest[1])
		if rest[0] == "segment" {
			return crowd(ids.SegmentAllocator(name, int64(size)))
		}
		return crowd(ids.BatchAllocator(name, size, time.Hour))
	case "aging":
		age, err := time.ParseDuration(rest[0] + "ms")
		if err != nil {
			return nil, err
		}
		aging[name] = cmp.Or(aging[name], ids.BatchAllocator(name, 2, age))
		return aging[name].Next(ctx)
	}
	panic(verb)
}

// prefixHook rewrites a command's key in place, which is the usual way to get a key prefix with go-redis. It takes the
// prefix from the caller's context.
type prefixHook struct{}

func (prefixHook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (prefixHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (hook prefixHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, command redis.Cmder) error {
		if command.Name() == "idgen.next" {
			command.Args()[1] = fmt.Sprint(ctx.Value(hook), command.Args()[1])
		}
		return next(ctx, command)
	}
}

func crowd(allocator *idgen.Allocator) (any, error) {
	lines, errs := make([]string, 8), make([]error, 8)
	var group sync.WaitGroup
	for caller := range lines {
		group.Go(func() {
			ids := make([]int64, 5000)
			for index := 0; index < len(ids) && errs[caller] == nil; index++ {
				ids[index], errs[caller] = allocator.Next(ctx)
			}
			lines[caller] = strings.Trim(fmt.Sprint(ids), "[]") + ","
		})
	}
	group.Wait()
	return strings.Join(lines, ""), cmp.Or(errs...)
}

func together[ID any](take func(context.Context) (ID, error)) (any, error) {
	ids, errs := make([]ID, 280), make([]error, 280)
	var group sync.WaitGroup
	for index := range ids {
		group.Go(func() { ids[index], errs[index] = take(ctx) })
	}
	group.Wait()
	return strings.Trim(fmt.Sprint(ids), "[]"), cmp.Or(errs...)
}
