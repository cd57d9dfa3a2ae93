// Package delay is a TCP proxy that adds a round trip and limits no throughput.
package delay

import (
	"bytes"
	"net"
	"sync"
	"time"
)

// inFlight is how many reads may be under way in one direction: far more than arrive in a round trip.
const inFlight = 1 << 14

// Listen returns a loopback listener whose connections lead to target, and
// take roundTrip longer to open and to answer. Close it to accept no more.
func Listen(target string, roundTrip time.Duration) (net.Listener, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go serve(client, target, roundTrip)
		}
	}()
	return listener, nil
}

func serve(client net.Conn, target string, roundTrip time.Duration) {
	defer func() { _ = client.Close() }()
	time.Sleep(roundTrip) // TCP's handshake
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	var both sync.WaitGroup
	both.Go(func() { carry(server, client, roundTrip/2) })
	both.Go(func() { carry(client, server, roundTrip/2) })
	both.Wait()
}

// carry delivers each read after delay, and reads on meanwhile. It closes to at the end.
func carry(to, from net.Conn, delay time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	line := make(chan packet, inFlight)
	go func() {
		defer close(line)
		buffer := make([]byte, 64<<10)
		for {
			n, err := from.Read(buffer)
			line <- packet{bytes.Clone(buffer[:n]), time.Now().Add(delay)}
			if err != nil {
				return
			}
		}
	}()
	for p := range line {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data) // the other direction sees the failure, and closes from
	}
	_ = to.Close()
}
