package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Delay lengthens the round trip between any two of the sites, until the testbed goes down or this process ends,
// which leaves them unplugged. Not every kernel has netem, so each site's frames pass through this process.
func (b Bed) Delay(roundTrip time.Duration, sites ...string) error {
	namespace := strings.TrimSpace(b.Do("", "switch").Stdout)
	for _, site := range sites {
		near, err := openTap(namespace, site+"-near")
		if err != nil {
			return err
		}
		far, err := openTap(namespace, site+"-far")
		if err != nil {
			return err
		}
		// A round trip passes each of the two sites' links twice.
		go relay(near, far, roundTrip/4)
		go relay(far, near, roundTrip/4)
		rewire := exec.Command("ip", "-n", namespace, "-batch", "-")
		rewire.Stdin = strings.NewReader(fmt.Sprintf(`link add name %[1]s-br up type bridge
link set dev %[1]s-near master %[1]s-br up
link set dev %[1]s-far master br0 up
link set dev %[1]s master %[1]s-br
`, site))
		if output, err := rewire.CombinedOutput(); err != nil {
			return fmt.Errorf("rewiring %s: %w: %s", site, err, output)
		}
	}
	return nil
}

// openTap makes a device in a network namespace, from a thread that enters it and is then discarded.
func openTap(namespace, name string) (tap *os.File, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		tap, err = enterAndOpenTap(namespace, name)
	}()
	<-done
	return tap, err
}

func enterAndOpenTap(namespace, name string) (*os.File, error) {
	target, err := os.Open("/run/netns/" + namespace)
	if err != nil {
		return nil, err
	}
	defer target.Close()
	if err := unix.Setns(int(target.Fd()), unix.CLONE_NEWNET); err != nil {
		return nil, fmt.Errorf("entering %s: %w", namespace, err)
	}
	request, err := unix.NewIfreq(name)
	if err != nil {
		return nil, err
	}
	request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI)
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("opening /dev/net/tun: %w", err)
	}
	if err := unix.IoctlIfreq(fd, unix.TUNSETIFF, request); err != nil {
		unix.Close(fd)
		return nil, fmt.Errorf("making %s: %w", name, err)
	}
	return os.NewFile(uintptr(fd), name), nil
}

func relay(from, to *os.File, delay time.Duration) {
	type frame struct {
		bytes []byte
		due   time.Time
	}
	inFlight := make(chan frame, 1<<14)
	defer close(inFlight)
	go func() {
		for f := range inFlight {
			time.Sleep(time.Until(f.due))
			_, _ = to.Write(f.bytes) // A link may drop a frame.
		}
	}()
	for {
		bytes := make([]byte, 2048)
		n, err := from.Read(bytes)
		if err != nil {
			return
		}
		inFlight <- frame{bytes[:n], time.Now().Add(delay)}
	}
}
