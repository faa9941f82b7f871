package cli

import (
	"errors"
	"fmt"

	"jobrace/shared/federation"
	"jobrace/wrapper/internal/machine"
)

// loadSetting tells a user who has no federation how to get one.
func loadSetting() (machine.Setting, error) {
	s, err := machine.LoadSetting()
	switch {
	case errors.Is(err, machine.ErrNoFile):
		err = fmt.Errorf("%w; `jobrace init` writes one", err)
	case errors.Is(err, machine.ErrNoClusters):
		err = fmt.Errorf("%w; `jobrace init` finds them", err)
	}
	return s, err
}

// loadClusters is loadSetting and Named.
func loadClusters(names []string) (machine.Setting, []federation.Cluster, error) {
	s, err := loadSetting()
	if err != nil {
		return s, nil, err
	}
	clusters, err := s.Named(names)
	return s, clusters, err
}
