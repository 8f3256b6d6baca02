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
	// ErrExhausted means that the generator has too few IDs left. The error's text says when it has room again.
	ErrExhausted = errors.New("idgen is exhausted")
	// ErrUnavailable means that the server or its ledger was away for the whole time. A later call may succeed.
	ErrUnavailable = errors.New("idgen is unavailable")

	errNamesMove = errors.New("this client moves a name to another server when one fails, where its IDs could start again: " +
		"give idgen a client of one server, of Sentinel or of a cluster")
)

var passingReplies = []string{"TRYAGAIN", "READONLY", "LOADING", "CLUSTERDOWN", "MASTERDOWN", "UNBLOCKED", "MOVED", "ASK"}

// repeat sends a command until it is served. With no patience, its one attempt has the client's own timeouts.
func (c *Client) repeat(ctx context.Context, command []any, repeats bool) *redis.Cmd {
	switch c.redis.(type) {
	case *redis.Ring, *redis.MultiDBClient:
		return redis.NewCmdResult(nil, errNamesMove)
	}
	if c.Patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.Patience)
		defer cancel()
	}
	var last error
	for ctx.Err() == nil {
		// By default go-redis reads on after its context has ended.
		replies := make(chan *redis.Cmd, 1)
		go func() { replies <- c.redis.Do(ctx, command...) }()
		select {
		case <-ctx.Done():
			continue
		case reply := <-replies:
			if code, _ := replyCode(reply.Err()); code == "EXHAUSTED" {
				return redis.NewCmdResult(nil, fmt.Errorf("%w: %w", ErrExhausted, reply.Err()))
			} else if !mayPass(reply.Err()) {
				return reply
			} else if ctx.Err() == nil {
				last = reply.Err()
			}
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
	return err != nil && !errors.Is(err, redis.ErrClosed)
}
