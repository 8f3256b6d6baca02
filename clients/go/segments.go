package idgen

import (
	"context"
	"fmt"

	"github.com/redis/go-redis/v9"
)

// Segments is the allocator for IDs of the form node_number. Its errors wrap go-redis's own.
type Segments struct {
	numbers *Allocator
	node    int64
}

// NewSegments fetches nothing until the first number is asked for.
func NewSegments(client redis.UniversalClient, name string, step, node int64) *Segments {
	return &Segments{numbers: New(client).SegmentAllocator(name, step), node: node}
}

// NextID gives an ID of the form node_number.
func (s *Segments) NextID(ctx context.Context) (string, error) {
	number, err := s.numbers.Next(ctx)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%d_%d", s.node, number), nil
}
