// IDs with go-redis. Usage: example server|sentinel|cluster PORT
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/redis/go-redis/v9"
	"idgen"
)

func main() {
	options := &redis.UniversalOptions{Addrs: []string{"127.0.0.1:" + os.Args[2]}, IsClusterMode: os.Args[1] == "cluster"}
	if os.Args[1] == "sentinel" {
		options.MasterName = "ids"
	}
	ctx, client := context.Background(), redis.NewUniversalClient(options)

	ids := idgen.New(client)
	orderID, orderErr := ids.Next(ctx, "order")
	users := ids.SegmentAllocator("user", 500)
	userID, userErr := users.Next(ctx)
	template := idgen.Literal("Acme {EU}") + "-{seq:6}"
	invoice, invoiceErr := ids.NextText(ctx, "invoice:acme", "SEQUENCE", "FORMAT", template)
	if err := errors.Join(orderErr, userErr, invoiceErr); err != nil {
		log.Fatal(err)
	}
	fmt.Println(orderID, userID, invoice)
}
