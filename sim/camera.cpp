// Follows harness.cpp in a SoC with a camera: plays levels on the camera's pins, and watches its
// control pins. The sensor itself is sim/ov5640.py.

namespace {

struct Camera {
    Vsim &soc;
    CData tick = 0;  // Rises once for each sample.
    std::vector<uint16_t> samples{};
    size_t played = 0;
    uint64_t xclk_edges = 0;
    CData xclk = 0;

    void play() {
        xclk_edges += soc.camera_xclk != xclk;
        xclk = soc.camera_xclk;
        if (played == samples.size()) return;
        const uint16_t sample = samples[played++];
        soc.camera_data = sample;
        soc.camera_href = sample >> 8 & 1;
        soc.camera_vsync = sample >> 9 & 1;
        soc.camera_pclk = sample >> 10 & 1;
    }

    uint64_t controls() const {
        return soc.camera_scl | soc.camera_sda_out << 1 | soc.camera_reset_n << 2 |
               soc.camera_pwdn << 3;
    }
};

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// The harness owns the result.
Camera *camera_open(Harness *harness, uint64_t sample_period) {
    std::shared_ptr<Camera> camera(new Camera{harness->soc});
    harness->clocks.push_back({&camera->tick, sample_period / 2, [camera] { camera->play(); }});
    return camera.get();
}

void camera_play(Camera *camera, const char *bytes, uint64_t count) {
    const auto *samples = reinterpret_cast<const uint16_t *>(bytes);
    camera->samples.assign(samples, samples + count);
    camera->played = 0;
}

// As sim_run, but it returns early when a control pin changes or the samples run out.
void camera_run(Harness *harness, Camera *camera, uint64_t cycles) {
    const uint64_t end = harness->clocks[0].cycles + cycles, controls = camera->controls();
    const size_t last = camera->samples.empty() ? SIZE_MAX : camera->samples.size();
    while (harness->clocks[0].cycles < end && camera->controls() == controls &&
           camera->played != last)
        harness->advance();
}

uint64_t camera_unplayed(Camera *camera) { return camera->samples.size() - camera->played; }

uint64_t camera_controls(Camera *camera) { return camera->controls(); }

uint64_t camera_xclk_edges(Camera *camera) { return camera->xclk_edges; }

void camera_set_sda(Camera *camera, uint64_t level) { camera->soc.camera_sda_in = level; }
}
#pragma GCC visibility pop
