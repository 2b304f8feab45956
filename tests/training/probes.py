"""Recipes that show a test what the loop did."""

import os
import signal

from safetensors.torch import save_file

from crossview.recipes.contrastive import Contrastive


class KeepsGradients(Contrastive):
    def finish(self):
        gradients = {
            name: parameter.grad.contiguous() for name, parameter in self.module.named_parameters()
        }
        save_file(gradients, os.environ["GRADIENTS_FILE"])
        return super().finish()


class Killed(Contrastive):
    steps_taken = 0

    def after_step(self):
        super().after_step()
        self.steps_taken += 1
        if self.steps_taken == int(os.environ.get("KILL_AT_STEP", 0)):
            os.kill(os.getpid(), signal.SIGKILL)
