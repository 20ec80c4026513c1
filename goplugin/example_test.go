package goplugin_test

import (
	"context"
	"fmt"
	"log"

	"github.com/hashicorp/go-plugin"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/goplugin"
)

// clientConfig, dispense and the request are those of any go-plugin host.
func ExampleAdopt() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx, cc := context.Background(), clientConfig("plugin")
	node, err := handoff.Open(config.Config{})
	check(err)
	defer node.Close()
	link, err := goplugin.Adopt(node, cc)
	check(err)
	defer link.Close()
	client := plugin.NewClient(cc)
	defer client.Kill()
	conn, err := dispense(client)
	check(err)

	buf, err := node.Alloc(ctx, 16<<20) // four times what gRPC would take
	check(err)
	defer buf.Release()
	reply := new(text)
	check(conn.Invoke(ctx, doName, &text{Value: []byte("count")}, reply, goplugin.With(buf)))
	fmt.Println("the plugin got", string(reply.Value))
	// Output: the plugin got 1 buffers
}
