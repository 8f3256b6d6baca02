package idgen

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	defaultPatience = 30 * time.Second
	pause           = 50 * time.Millisecond
)

var (
	// ErrExhausted means that the generator has too few IDs left. If its count starts again each period, the message says
	// when.
	ErrExhausted = errors.New("idgen is exhausted")
	// ErrUnavailable means that the call did not succeed in time, because the server was out of reach or kept answering
	// with an error such as TRYAGAIN. A later call may succeed.
	ErrUnavailable = errors.New("idgen is unavailable")

	errNamesMove = errors.New("this Redis client switches to another server when one fails, " +
		"and the IDs could start again there. Give idgen a client for one server, for Sentinel or for a cluster")
)

var passingReplies = []string{"TRYAGAIN", "READONLY", "LOADING", "CLUSTERDOWN", "MASTERDOWN", "UNBLOCKED", "MOVED", "ASK"}

// repeat sends a command until it succeeds, fails for good, or runs out of time. If Patience is 0, it makes one
// attempt, to which only go-redis's own timeouts apply.
func (c *Client) repeat(ctx context.Context, start []any, rest []string, repeats bool) *redis.Cmd {
	switch c.redis.(type) {
	case *redis.Ring, *redis.MultiDBClient:
		return redis.NewCmdResult(nil, errNamesMove)
	}
	if c.Patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = c.timer.limit(ctx, c.Patience)
		defer cancel()
	}
	var last error
	for ctx.Err() == nil {
		reply := c.attempt(ctx, newCommand(start, rest))
		if reply.Err() == nil {
			return reply
		} else if code, _ := replyCode(reply.Err()); code == "EXHAUSTED" {
			return redis.NewCmdResult(nil, fmt.Errorf("%w: %w", ErrExhausted, reply.Err()))
		} else if !mayPass(reply.Err()) {
			return reply
		} else if ctx.Err() == nil {
			last = reply.Err()
		}
		if !repeats || c.Patience <= 0 {
			break
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
	return redis.NewCmdResult(nil, fmt.Errorf("%w: %w", ErrUnavailable, errors.Join(last, ctx.Err())))
}

// newCommand makes the arguments for one attempt. Attempts must not share them, because a hook may rewrite them in
// place. A key that got its prefix twice would name another generator.
func newCommand(start []any, rest []string) []any {
	command := append(make([]any, 0, len(start)+len(rest)), start...)
	for _, word := range rest {
		command = append(command, word)
	}
	return command
}

// attempt sends a command once. By default go-redis goes on reading after its context has ended. So if that read could
// outlast the deadline, it runs on another goroutine, and this one stops waiting when the context ends.
func (c *Client) attempt(ctx context.Context, command []any) *redis.Cmd {
	if c.endsInTime(ctx) {
		return c.redis.Do(ctx, command...)
	}
	replies := make(chan *redis.Cmd, 1)
	go func() { replies <- c.redis.Do(ctx, command...) }()
	select {
	case <-ctx.Done():
		return redis.NewCmdResult(nil, ctx.Err())
	case reply := <-replies:
		return reply
	}
}

// endsInTime is true if go-redis stops waiting for a reply by itself, no later than the context's deadline.
func (c *Client) endsInTime(ctx context.Context) bool {
	client, isPlain := c.redis.(*redis.Client)
	if !isPlain {
		return false
	}
	deadline, _ := ctx.Deadline()
	options := client.Options()
	longest := time.Duration(options.MaxRetries+1) * options.ReadTimeout
	return options.ReadTimeout > 0 && (options.ContextTimeoutEnabled || longest < time.Until(deadline))
}

// replyCode is the first word of an error that the server has sent.
func replyCode(err error) (code string, isReply bool) {
	var reply redis.Error
	if !errors.As(err, &reply) {
		return "", false
	}
	code, _, _ = strings.Cut(reply.Error(), " ")
	return code, true
}

func mayPass(err error) bool {
	if code, isReply := replyCode(err); isReply {
		return slices.Contains(passingReplies, code)
	}
	return !errors.Is(err, redis.ErrClosed)
}
