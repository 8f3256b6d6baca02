// Package idgen takes unique IDs from the idgen module, through the go-redis client that you already have.
//
// A definition is the arguments of IDGEN.CREATE after the key, one word in each argument. A call with a definition
// creates the generator if it does not exist.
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
	// Patience is how long a call may take, including its repeats after TRYAGAIN, a restart or a failover. With 0, a call
	// is tried once.
	Patience time.Duration
	redis    redis.UniversalClient
	timer    *sharedTimer
	// Either empty, or NODE and its number.
	node []string
}

// Decoded has the fields of an ID. A field that the ID does not have is nil.
type Decoded struct {
	Time *time.Time
	Node *int64
	Seq  int64
}

// New returns a Client whose Patience is 30 seconds. With a Ring or a MultiDBClient every call fails, because those
// clients can move a key to an unrelated server, where its IDs could start again.
func New(client redis.UniversalClient) *Client {
	return &Client{Patience: defaultPatience, redis: client, timer: new(sharedTimer)}
}

// WithNode returns a copy that sends NODE with this number. Its IDs have that node number, in place of the server's
// setting node-id.
func (c *Client) WithNode(node int64) *Client {
	other := *c
	other.node = []string{"NODE", fmt.Sprint(node)}
	return &other
}

// Literal escapes text for use in a FORMAT, where a brace would otherwise begin a field.
func Literal(text string) string {
	return strings.NewReplacer("{", "{{", "}", "}}").Replace(text)
}

// Create defines a generator. The same call again changes nothing.
func (c *Client) Create(ctx context.Context, name string, definition ...string) error {
	return c.send(ctx, []any{"IDGEN.CREATE", name}, definition).Err()
}

// Next returns one ID.
func (c *Client) Next(ctx context.Context, name string, definition ...string) (int64, error) {
	id, err := c.NextText(ctx, name, definition...)
	if err != nil {
		return 0, err
	}
	return toInteger(id)
}

// NextText returns one ID as text. Use this for a generator with a FORMAT.
func (c *Client) NextText(ctx context.Context, name string, definition ...string) (string, error) {
	return c.send(ctx, []any{"IDGEN.NEXT", name}, c.options(definition)).Text()
}

// Segment takes step IDs, and returns the first and the last of them.
func (c *Client) Segment(ctx context.Context, name string, step int64, definition ...string) (first, last int64, err error) {
	ends, err := toIntegers(c.send(ctx, []any{"IDGEN.SEGMENT", name, step}, c.options(definition)))
	if err != nil {
		return 0, 0, err
	}
	return ends[0], ends[1], nil
}

// Peek returns the likely next ID, without taking it. Use it only for display, because another client may take it.
func (c *Client) Peek(ctx context.Context, name string, definition ...string) (string, error) {
	return c.send(ctx, []any{"IDGEN.PEEK", name}, c.options(definition)).Text()
}

// Decode takes an ID apart.
func (c *Client) Decode(ctx context.Context, name, id string) (Decoded, error) {
	reply, err := c.send(ctx, []any{"IDGEN.DECODE", name, id}, nil).Result()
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

// Advance raises the generator, so that every later ID is higher than id.
func (c *Client) Advance(ctx context.Context, name, id string) error {
	return c.send(ctx, []any{"IDGEN.ADVANCE", name, id}, nil).Err()
}

// Count returns the number of IDs issued on a day such as "2026-12-25". The day "" means today.
func (c *Client) Count(ctx context.Context, name, day string) (int64, error) {
	command := []any{"IDGEN.COUNT", name}
	if day != "" {
		command = append(command, day)
	}
	return c.send(ctx, command, nil).Int64()
}

// Drop erases the generator. Its IDs can then be issued again.
//
// This package does not repeat the call after an error, because a second DROP could erase a generator that another
// client has just created on the same key. But go-redis may send the command again by itself after a lost connection,
// unless its own retries are switched off.
func (c *Client) Drop(ctx context.Context, name string) (bool, error) {
	return c.repeat(ctx, []any{"IDGEN.DROP", name}, nil, false).Bool()
}

// SegmentAllocator returns an allocator that fetches step numbers at a time from a SEQUENCE with INCREMENT 1 and no
// FORMAT.
func (c *Client) SegmentAllocator(name string, step int64, definition ...string) *Allocator {
	return &Allocator{fetch: func() (*batch, error) {
		first, last, err := c.Segment(context.Background(), name, step, definition...)
		if err != nil {
			return nil, err
		}
		return consecutive(name, step, first, last)
	}}
}

// BatchAllocator returns an allocator that fetches count timestamp or snowflake IDs at a time. It discards IDs that are
// older than maxAge, so that the time in an ID stays close to the time of its use.
func (c *Client) BatchAllocator(name string, count int, maxAge time.Duration, definition ...string) *Allocator {
	command := []any{"IDGEN.NEXT", name, "COUNT", count}
	return &Allocator{ages: true, maxAge: maxAge, fetch: func() (*batch, error) {
		if maxAge < 0 {
			return nil, fmt.Errorf("the age must be 0 or more, not %v", maxAge)
		}
		// The age counts from the request, because the reply may lie unread for a long time.
		asked := clock()
		ids, err := toIntegers(c.send(context.Background(), command, c.options(definition)))
		return batchOf(ids, asked), err
	}}
}

func (c *Client) send(ctx context.Context, start []any, rest []string) *redis.Cmd {
	return c.repeat(ctx, start, rest, true)
}

// options returns the last arguments of NEXT, SEGMENT and PEEK.
func (c *Client) options(definition []string) []string {
	if len(definition) == 0 {
		return c.node
	}
	return slices.Concat(c.node, []string{"AS"}, definition)
}

// ParseInt alone would read the IDs "07", "+7" and "7" as the same number.
func toInteger(id string) (int64, error) {
	number, err := strconv.ParseInt(id, 10, 64)
	if err != nil || (id != "0" && strings.ContainsAny(id[:1], "0+-")) {
		return 0, fmt.Errorf("the ID %q is not an integer. Use NextText for this generator", id)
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
