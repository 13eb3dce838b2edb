/* What gdbserver debugs: the same work as workload.s. */
volatile int counter;
char buffer[512 << 10];

void tick(int i) { counter = i + 1; }

void spin(void) {
    for (int i = 0; i < 26666; i++) { } /* three instructions a turn */
}

int main(void) {
    unsigned state = 1;
    for (unsigned i = 0; i < sizeof buffer; i++) buffer[i] = (state = state * 25173 + 13849) >> 8;
    spin();
    for (int i = 0; i < 100000; i++) tick(i);
    return 0;
}
