package roster

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"pinch/internal/lang/value"
	"pinch/internal/platform/address"
)

const (
	// scanWorkers keeps a scan within a small limit on descriptors.
	scanWorkers = 128
	scanTimeout = time.Second
)

// readScan makes a roster of the addresses in the target that accept a connection.
func (r *Roster) readScan(ctx context.Context) ([]entry, error) {
	r.discover = append(r.discover, func(target Target) ([]entry, error) {
		var hosts []string
		for _, item := range commaList(target.Expression) {
			subnet, ok := address.ParseSubnet(item)
			if !ok {
				return nil, fmt.Errorf("the scan roster needs addresses or subnets, and %q is neither", item)
			}
			size := subnet.Addr().BitLen() - subnet.Bits()
			if size > 16 || len(hosts)+1<<size > maxRange {
				return nil, fmt.Errorf("%s has more than the %d addresses that a scan may try", target.Expression, maxRange)
			}
			for addr := subnet.Addr(); subnet.Contains(addr); addr = addr.Next() {
				isNetwork, isBroadcast := addr == subnet.Addr(), addr.Is4() && !subnet.Contains(addr.Next())
				isReserved := size >= 2 && (isNetwork || isBroadcast)
				if !isReserved {
					hosts = append(hosts, addr.String())
				}
			}
		}
		return r.scan(ctx, hosts, false)
	})
	return nil, nil
}

// readNodeSets makes a roster of the names that the target stands for. One
// that does not answer stays in it, to be reported as unreachable.
func (r *Roster) readNodeSets(ctx context.Context) ([]entry, error) {
	r.discover = append(r.discover, func(target Target) ([]entry, error) {
		hosts, err := nodeSet(target.Expression)
		if err != nil {
			return nil, err
		}
		return r.scan(ctx, hosts, true)
	})
	return nil, nil
}

func (r *Roster) scan(ctx context.Context, hosts []string, keepAll bool) ([]entry, error) {
	var ports []int
	for _, text := range commaList(r.settings.ScanPorts...) {
		port, err := address.ParsePort(text)
		if err != nil {
			return nil, fmt.Errorf("ssh_scan_ports: %w", err)
		}
		ports = append(ports, port)
	}
	if len(ports) == 0 && !keepAll {
		ports = []int{22}
	}
	dialer := net.Dialer{Timeout: scanTimeout}
	if err := readSeconds(&dialer.Timeout, r.settings.ScanTimeout); err != nil {
		return nil, fmt.Errorf("ssh_scan_timeout: %w", err)
	}
	entries := make([]entry, len(hosts))
	slots := make(chan struct{}, scanWorkers)
	var workers sync.WaitGroup
	for i, host := range hosts {
		slots <- struct{}{}
		workers.Go(func() {
			defer func() { <-slots }()
			open := 0
			if !keepAll || len(ports) > 1 {
				open = slices.IndexFunc(ports, func(port int) bool {
					conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(host, strconv.Itoa(port)))
					return err == nil && conn.Close() == nil
				})
			}
			if open >= 0 || keepAll {
				given := value.DictOf("host", host)
				if len(ports) > 0 {
					given.Set("port", ports[max(open, 0)])
				}
				entries[i] = entry{id: host, fields: given, at: inTarget}
			}
		})
	}
	workers.Wait()
	return slices.DeleteFunc(entries, func(e entry) bool { return e.id == "" }), ctx.Err()
}
