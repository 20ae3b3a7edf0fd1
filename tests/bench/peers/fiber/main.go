// Fiber serving POST /payments through its idempotency middleware, on loopback. Drive it with keys.lua.
//
//	fiber-peer --port 8100 [--redis-port 7100]
//
// Without a Redis it keeps its records in memory. GET /stats gives the handler's run count.
package main

import (
	"flag"
	"fmt"
	"log"
	"sync/atomic"
	"time"

	"github.com/gofiber/fiber/v3"
	"github.com/gofiber/fiber/v3/middleware/idempotency"
	"github.com/gofiber/storage/redis/v3"
)

func main() {
	port := flag.Int("port", 8100, "the port to serve on")
	redisPort := flag.Int("redis-port", 0, "the port of a Redis on loopback")
	flag.Parse()

	config := idempotency.Config{KeyHeader: "Idempotency-Key", Lifetime: 24 * time.Hour}
	if *redisPort != 0 {
		// A connection for each client, as the default of ten for each core would hold it back.
		config.Storage = redis.New(redis.Config{Host: "127.0.0.1", Port: *redisPort, PoolSize: 64})
	}

	var runs atomic.Uint64
	app := fiber.New()
	// Like idem's example, the handler does not read the body.
	app.Post("/payments", idempotency.New(config), func(c fiber.Ctx) error {
		id := fmt.Sprintf("pay_%016x", runs.Add(1))
		c.Set("Content-Type", "application/json")
		c.Set("Location", "/payments/"+id)
		c.Set("Set-Cookie", "last_payment="+id)
		return c.Status(201).SendString(`{"id":"` + id + "\"}\n")
	})
	app.Get("/stats", func(c fiber.Ctx) error {
		return c.JSON(fiber.Map{"handler_runs": runs.Load()})
	})
	log.Fatal(app.Listen(fmt.Sprintf("127.0.0.1:%d", *port), fiber.ListenConfig{DisableStartupMessage: true}))
}
