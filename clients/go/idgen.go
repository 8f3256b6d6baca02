// Package idgen takes unique IDs from the idgen module, through the go-redis client that you already have.
//
// A definition is the words of IDGEN.CREATE, one in each argument. With it, any call creates the name.
package idgen

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// Client is safe for any number of goroutines.
type Client struct {
	// Patience is how long a call may take, with its repeats through TRYAGAIN, a restart or a failover. 0 tries once.
	Patience time.Duration
	redis    redis.UniversalClient
}

// Decoded has the fields of an ID. Those that it lacks are nil.
type Decoded struct {
	Time *time.Time
	Node *int64
	Seq  int64
}

// New gives a client with a patience of 30 seconds. On a Ring or a MultiDBClient, its calls are refused.
func New(client redis.UniversalClient) *Client {
	return &Client{Patience: defaultPatience, redis: client}
}

// Literal gives text for a FORMAT, in which braces would otherwise begin a field.
func Literal(text string) string {
	return strings.NewReplacer("{", "{{", "}", "}}").Replace(text)
}

// Create defines a generator. To repeat it changes nothing.
func (c *Client) Create(ctx context.Context, name string, definition ...string) error {
	return c.send(ctx, []string{"IDGEN.CREATE", name}, definition).Err()
}

// Next gives one ID.
func (c *Client) Next(ctx context.Context, name string, definition ...string) (int64, error) {
	id, err := c.NextText(ctx, name, definition...)
	if err != nil {
		return 0, err
	}
	return toInteger(id)
}

// NextText is for a generator with a FORMAT.
func (c *Client) NextText(ctx context.Context, name string, definition ...string) (string, error) {
	return c.send(ctx, []string{"IDGEN.NEXT", name}, withAs(definition)).Text()
}

// Segment gives the first and the last of step IDs.
func (c *Client) Segment(ctx context.Context, name string, step int64, definition ...string) (first, last int64, err error) {
	ends, err := toIntegers(c.send(ctx, []string{"IDGEN.SEGMENT", name, fmt.Sprint(step)}, withAs(definition)))
	if err != nil {
		return 0, 0, err
	}
	return ends[0], ends[1], nil
}

// Peek gives the likely next ID. Only show it, since another client may take it.
func (c *Client) Peek(ctx context.Context, name string, definition ...string) (string, error) {
	return c.send(ctx, []string{"IDGEN.PEEK", name}, withAs(definition)).Text()
}

// Decode takes an ID apart.
func (c *Client) Decode(ctx context.Context, name, id string) (Decoded, error) {
	reply, err := c.send(ctx, []string{"IDGEN.DECODE", name, id}, nil).Result()
	if err != nil {
		return Decoded{}, err
	}
	fields, isMap := reply.(map[any]any)
	if list, _ := reply.([]any); !isMap {
		fields = map[any]any{}
		for pair := range slices.Chunk(list, 2) {
			fields[pair[0]] = pair[1]
		}
	}
	var decoded Decoded
	if unixMs, has := fields["unix-ms"].(int64); has {
		decoded.Time = new(time.UnixMilli(unixMs).UTC())
	}
	if node, has := fields["node"].(int64); has {
		decoded.Node = &node
	}
	decoded.Seq, err = toInteger(fmt.Sprint(fields["seq"]))
	return decoded, err
}

// Advance makes every later ID higher than this one.
func (c *Client) Advance(ctx context.Context, name, id string) error {
	return c.send(ctx, []string{"IDGEN.ADVANCE", name, id}, nil).Err()
}

// Count gives the IDs issued on a day such as "2026-12-25", or with "" today.
func (c *Client) Count(ctx context.Context, name, day string) (int64, error) {
	command := []string{"IDGEN.COUNT", name}
	if day != "" {
		command = append(command, day)
	}
	return c.send(ctx, command, nil).Int64()
}

// Drop erases a name, whose IDs can then come again. It is not repeated, since that could drop a successor.
func (c *Client) Drop(ctx context.Context, name string) (bool, error) {
	return c.repeat(ctx, []any{"IDGEN.DROP", name}, false).Bool()
}

// SegmentAllocator takes a plain SEQUENCE's numbers, step at a time.
func (c *Client) SegmentAllocator(name string, step int64, definition ...string) *Allocator {
	return &Allocator{fetch: func() (*batch, error) {
		first, last, err := c.Segment(context.Background(), name, step, definition...)
		if err != nil {
			return nil, err
		}
		return consecutive(name, step, first, last)
	}}
}

// BatchAllocator takes timestamps or snowflakes, count at a time, and drops them after maxAge.
func (c *Client) BatchAllocator(name string, count int, maxAge time.Duration, definition ...string) *Allocator {
	command := []string{"IDGEN.NEXT", name, "COUNT", fmt.Sprint(count)}
	return &Allocator{ages: true, fetch: func() (*batch, error) {
		if maxAge < 0 {
			return nil, fmt.Errorf("the age must be 0 or more, not %v", maxAge)
		}
		// The age counts from the request, since a reply may lie unread for long.
		expires := time.Now().Add(maxAge)
		ids, err := toIntegers(c.send(context.Background(), command, withAs(definition)))
		at := func(index int64) int64 { return ids[index] }
		return &batch{at: at, size: int64(len(ids)), expires: expires}, err
	}}
}

func (c *Client) send(ctx context.Context, start, rest []string) *redis.Cmd {
	var command []any
	for _, word := range slices.Concat(start, rest) {
		command = append(command, word)
	}
	return c.repeat(ctx, command, true)
}

func withAs(definition []string) []string {
	if len(definition) == 0 {
		return nil
	}
	return append([]string{"AS"}, definition...)
}

// ParseInt alone would make one number of "07" and "7".
func toInteger(id string) (int64, error) {
	number, err := strconv.ParseInt(id, 10, 64)
	if err != nil || number < 0 || strconv.FormatInt(number, 10) != id {
		return 0, fmt.Errorf("the ID %q is not an integer: take it as text", id)
	}
	return number, nil
}

func toIntegers(reply *redis.Cmd) ([]int64, error) {
	ids, err := reply.StringSlice()
	numbers := make([]int64, len(ids))
	for index := 0; index < len(ids) && err == nil; index++ {
		numbers[index], err = toInteger(ids[index])
	}
	return numbers, err
}
