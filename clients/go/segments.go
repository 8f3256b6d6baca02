package idgen

import (
	"context"
	"fmt"

	"github.com/redis/go-redis/v9"
)

// Segments is the allocator for IDs of the form node_number. It gives go-redis's own errors.
type Segments struct {
	numbers *Allocator
	node    int64
}

// NewSegments fetches nothing until the first number is asked for.
func NewSegments(client redis.UniversalClient, name string, step, node int64) *Segments {
	fetch := func() (*batch, error) {
		ends, err := Send(context.Background(), client, "IDGEN.SEGMENT", name, step).Int64Slice()
		if err != nil {
			return nil, err
		}
		return consecutive(name, step, ends[0], ends[1])
	}
	return &Segments{numbers: &Allocator{fetch: fetch}, node: node}
}

// NextID gives an ID of the form node_number.
func (s *Segments) NextID(ctx context.Context) (string, error) {
	number, err := s.NextNumber(ctx)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%d_%d", s.node, number), nil
}

// NextNumber gives the number alone.
func (s *Segments) NextNumber(ctx context.Context) (int64, error) {
	return s.numbers.Next(ctx)
}
