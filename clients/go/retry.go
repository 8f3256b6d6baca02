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
)

var passingReplies = []string{"TRYAGAIN", "READONLY", "LOADING", "CLUSTERDOWN", "MASTERDOWN", "UNBLOCKED", "MOVED", "ASK"}

// Send repeats a command through TRYAGAIN, a restart or a failover, for 30 seconds at most.
func Send(ctx context.Context, client redis.UniversalClient, command ...any) *redis.Cmd {
	return send(ctx, client, defaultPatience, command)
}

func send(ctx context.Context, client redis.UniversalClient, patience time.Duration, command []any) *redis.Cmd {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		reply := client.Do(ctx, command...)
		if !mayPass(reply.Err()) {
			return reply
		}
		select {
		case <-ctx.Done():
			return reply
		case <-time.After(pause):
		}
	}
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

func ownError(ctx context.Context, err error) error {
	if code, _ := replyCode(err); code == "EXHAUSTED" {
		return fmt.Errorf("%w: %w", ErrExhausted, err)
	}
	if mayPass(err) {
		return fmt.Errorf("%w: %w", ErrUnavailable, errors.Join(err, ctx.Err()))
	}
	return err
}
